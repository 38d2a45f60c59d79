# Loading CUPTI and planning metrics need no GPU, and serve the command too.
lightgap_add_library(lightgap_planning cupti plan support)
target_compile_definitions(lightgap_planning PRIVATE LIGHTGAP_BUILD_CUPTI="${LIGHTGAP_CUPTI_LIBRARY}")
target_link_libraries(lightgap_planning PUBLIC lightgap_schema third_party::cuda_headers ${CMAKE_DL_LIBS})

lightgap_add_library(lightgap_recording graphs hooks measure nvtx record select session transport)
target_link_libraries(lightgap_recording PUBLIC lightgap_planning)

file(GLOB api_sources CONFIGURE_DEPENDS api/*.cpp)
add_library(lightgap_agent SHARED entry_points.cpp ${api_sources})
set_target_properties(lightgap_agent PROPERTIES OUTPUT_NAME lightgap)
target_link_libraries(lightgap_agent PRIVATE lightgap_recording)
lightgap_export_only(lightgap_agent exports.map)
target_link_options(lightgap_agent PRIVATE -Wl,--no-undefined -Wl,--wrap=__cxa_atexit)
