# A static library of every .cpp file under the given folders.
function(lightgap_add_library name)
  list(TRANSFORM ARGN APPEND "/*.cpp" OUTPUT_VARIABLE patterns)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${patterns})
  add_library(${name} STATIC ${sources})
  set_target_properties(${name} PROPERTIES CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
endfunction()

# Makes a program or library need nothing but glibc.
function(lightgap_link_self_contained target)
  # A sanitizer cannot intercept a static libstdc++, and would take its locks for races.
  if(NOT LIGHTGAP_SANITIZERS)
    target_link_options(${target} PRIVATE -static-libstdc++ -static-libgcc)
  endif()
endfunction()

# For a shared library that enters other people's processes. Without the version script, the static
# libstdc++ would export thousands of symbols and displace the host's own.
function(lightgap_export_only target version_script)
  get_filename_component(script ${version_script} ABSOLUTE)
  lightgap_link_self_contained(${target})
  target_link_options(${target} PRIVATE -Wl,--version-script=${script} -Wl,-z,nodelete)
  set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS ${script})
endfunction()
