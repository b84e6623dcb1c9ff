add_subdirectory(check)
add_subdirectory(peers)

add_custom_target(convkit_commit
  COMMAND ${CMAKE_COMMAND} -DSOURCE=${PROJECT_SOURCE_DIR} -DHEADER=${CMAKE_CURRENT_BINARY_DIR}/commit.h
    -P ${CMAKE_CURRENT_SOURCE_DIR}/commit.cmake
  BYPRODUCTS commit.h VERBATIM)

# What the two programs share.
add_library(convkit_run STATIC
  case.c case_list.c csv.c device.c fusion.c names.c options.c output.c text.c version.c
  readers/cudnn_benchmark.c readers/fields.c readers/inline.c readers/native.c readers/reader.c
  run/best_layouts.c run/buffers.c run/entries.c run/figures.c run/planning.c run/precompile.c run/results.c
  run/session.c run/summary.c run/table.c run/timing.c run/trial.c)
add_dependencies(convkit_run convkit_commit)
target_include_directories(convkit_run PUBLIC . PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(convkit_run PUBLIC convkit convkit_check convkit_peers m)

add_executable(convkit_cli
  main.c commands/bench.c commands/cases.c commands/info.c commands/support.c commands/verify.c)
set_target_properties(convkit_cli PROPERTIES OUTPUT_NAME convkit)
target_link_libraries(convkit_cli PRIVATE convkit_run)

add_executable(benchmark benchmark/arguments.c benchmark/columns.c benchmark/main.c)
target_link_libraries(benchmark PRIVATE convkit_run)
