# One folder for each program.
add_subdirectory(cli)
