add_subdirectory(check)
add_subdirectory(peers)

add_custom_target(convkit_commit
  COMMAND ${CMAKE_COMMAND} -DSOURCE=${PROJECT_SOURCE_DIR} -DHEADER=${CMAKE_CURRENT_BINARY_DIR}/commit.h
    -P ${CMAKE_CURRENT_SOURCE_DIR}/commit.cmake
  BYPRODUCTS commit.h VERBATIM)

# What the two programs share.
file(GLOB shared CONFIGURE_DEPENDS *.c compare/*.c readers/*.c run/*.c)
list(FILTER shared EXCLUDE REGEX "/main\\.c$")
add_library(convkit_run STATIC ${shared})
add_dependencies(convkit_run convkit_commit)
target_include_directories(convkit_run PUBLIC . PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(convkit_run PUBLIC convkit convkit_check convkit_peers m PRIVATE OpenMP::OpenMP_C)

file(GLOB commands CONFIGURE_DEPENDS commands/*.c)
add_executable(convkit_cli main.c ${commands})
set_target_properties(convkit_cli PROPERTIES OUTPUT_NAME convkit)
target_link_libraries(convkit_cli PRIVATE convkit_run)

add_executable(convkit_benchmark benchmark/arguments.c benchmark/columns.c benchmark/main.c)
set_target_properties(convkit_benchmark PROPERTIES OUTPUT_NAME benchmark)
target_link_libraries(convkit_benchmark PRIVATE convkit_run)
