# find_package(lightgap) gives the target lightgap::lightgap: the C API and its C++ wrapper.
if(NOT TARGET lightgap::lightgap)
  get_filename_component(_lightgap_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
  add_library(lightgap::lightgap SHARED IMPORTED)
  set_target_properties(lightgap::lightgap PROPERTIES
    IMPORTED_LOCATION "${_lightgap_prefix}/lib/liblightgap.so"
    IMPORTED_SONAME liblightgap.so
    INTERFACE_INCLUDE_DIRECTORIES "${_lightgap_prefix}/include")
  unset(_lightgap_prefix)
endif()
