set(LIGHTGAP_SANITIZERS "" CACHE STRING "The value of -fsanitize; 'tools/dev sanitize' sets it")

# The collector's code starts no thread, and leaving it out halves the build.
function(lightgap_instrument_threads)
  foreach(folder agent schema tests/programs tools/fleet tools/simulator)
    get_property(targets DIRECTORY ${PROJECT_SOURCE_DIR}/${folder} PROPERTY BUILDSYSTEM_TARGETS)
    set_property(TARGET ${targets} APPEND PROPERTY COMPILE_OPTIONS -g1 -fsanitize=thread)
  endforeach()
endfunction()

if(LIGHTGAP_SANITIZERS)
  add_link_options(-fsanitize=${LIGHTGAP_SANITIZERS})
  if(LIGHTGAP_SANITIZERS STREQUAL "thread")
    cmake_language(DEFER CALL lightgap_instrument_threads)
  else()
    add_compile_options(-g1 -fsanitize=${LIGHTGAP_SANITIZERS})
  endif()
endif()
