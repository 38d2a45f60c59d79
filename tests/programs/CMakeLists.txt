file(GLOB player_sources CONFIGURE_DEPENDS player/*.cpp)
add_executable(player ${player_sources})
target_link_libraries(player PRIVATE simulated_cuda Threads::Threads ${CMAKE_DL_LIBS})
add_dependencies(player simulated_cupti)
