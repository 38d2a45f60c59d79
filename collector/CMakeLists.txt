lightgap_add_library(lightgap_collector .)
target_link_libraries(lightgap_collector PUBLIC lightgap_schema PRIVATE third_party::cuda_headers)
include(report/html/assets.cmake)
