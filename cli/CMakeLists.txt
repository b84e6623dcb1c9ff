add_subdirectory(check)
add_subdirectory(peers)

add_custom_target(convkit_commit
  COMMAND ${CMAKE_COMMAND} -DSOURCE=${PROJECT_SOURCE_DIR} -DHEADER=${CMAKE_CURRENT_BINARY_DIR}/commit.h
    -P ${CMAKE_CURRENT_SOURCE_DIR}/commit.cmake
  BYPRODUCTS commit.h VERBATIM)

add_executable(convkit_cli
  case.c case_list.c csv.c device.c main.c names.c options.c output.c text.c version.c
  commands/bench.c commands/cases.c commands/info.c commands/verify.c
  readers/fields.c readers/inline.c readers/native.c readers/reader.c
  run/buffers.c run/entries.c run/planning.c run/precompile.c run/results.c run/session.c run/summary.c run/table.c
  run/timing.c run/trial.c)
set_target_properties(convkit_cli PROPERTIES OUTPUT_NAME convkit)
add_dependencies(convkit_cli convkit_commit)
target_include_directories(convkit_cli PRIVATE . ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(convkit_cli PRIVATE convkit convkit_check convkit_peers m)
