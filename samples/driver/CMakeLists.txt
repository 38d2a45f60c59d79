set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/samples)

foreach(sample basic server)
  add_executable(sample_${sample} ${sample}.cpp)
  # The stand-in serves only as a stub to link against: at run time the loader picks the real driver.
  target_link_libraries(sample_${sample} PRIVATE simulated_cuda ${CMAKE_DL_LIBS})
  set_target_properties(sample_${sample} PROPERTIES OUTPUT_NAME ${sample} SKIP_BUILD_RPATH ON)
  lightgap_link_self_contained(sample_${sample})
endforeach()
