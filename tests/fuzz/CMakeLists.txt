add_library(fuzz_targets STATIC report_checks.cpp seeds.cpp targets.cpp ../unit/scripted_agent.cpp)
# The checks' own branches would only mislead the search.
target_compile_options(fuzz_targets PRIVATE $<IF:$<CONFIG:Fuzz>,-fno-sanitize=fuzzer-no-link,-O0>)
target_link_libraries(fuzz_targets PUBLIC lightgap_collector PRIVATE third_party::zstd)

# `tools/dev fuzz` builds this with Clang, in a folder of its own.
add_executable(fuzzer EXCLUDE_FROM_ALL fuzzer.cpp)
target_link_libraries(fuzzer PRIVATE fuzz_targets)
target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
