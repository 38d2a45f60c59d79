lightgap_add_library(lightgap_driverless .)
target_link_libraries(lightgap_driverless PUBLIC third_party::cuda_headers ${CMAKE_DL_LIBS})
