# One folder for each program.
add_subdirectory(cli)
add_subdirectory(fleet)
add_subdirectory(simulator)
add_subdirectory(report_library)
add_subdirectory(benchmarks)
add_subdirectory(workload)
add_subdirectory(first_pass)
add_subdirectory(gpu_check/experiments)
