# Outside this repository, link lightgap::lightgap from find_package(lightgap), and CUDA::cuda_driver.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/samples)

add_executable(walk_report walk_report.c)
add_executable(compare_blocks compare_blocks.cpp)
foreach(sample walk_report compare_blocks)
  target_link_libraries(${sample} PRIVATE lightgap_agent simulated_cuda)
  # The run path leaves out the stand-in's folder, so that the loader picks the real driver.
  set_target_properties(${sample} PROPERTIES BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "$ORIGIN/../lib")
endforeach()
