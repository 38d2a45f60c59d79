# Loading CUPTI and planning metrics need no GPU, and serve the command too.
lightgap_add_library(lightgap_planning cupti plan support)
target_compile_definitions(lightgap_planning PRIVATE LIGHTGAP_BUILD_CUPTI="${LIGHTGAP_CUPTI_LIBRARY}")
target_link_libraries(lightgap_planning PUBLIC lightgap_schema third_party::cuda_headers ${CMAKE_DL_LIBS})
