# Each file in programs/ becomes benchmarks/NAME. Only `tools/dev bench` builds them.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/benchmarks)
add_custom_target(benchmark_programs)

file(GLOB sources CONFIGURE_DEPENDS programs/*.cpp)
foreach(source ${sources})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} EXCLUDE_FROM_ALL ${source})
  target_link_libraries(${name} PRIVATE lightgap_schema third_party::cuda_headers ${CMAKE_DL_LIBS})
  add_dependencies(benchmark_programs ${name})
endforeach()
