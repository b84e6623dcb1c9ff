# FetchContent adds an optimised library to a project and nothing else. This only configures, since a build takes minutes.
cmake_minimum_required(VERSION 3.20)
include(${CMAKE_CURRENT_LIST_DIR}/common.cmake)
if(NOT cxx_compiler)
  message("Skipped: no C++ compiler")
  return()
endif()

make_scratch()
foreach(variable CFLAGS CXXFLAGS CMAKE_BUILD_TYPE CMAKE_EXPORT_COMPILE_COMMANDS)
  unset(ENV{${variable}})
endforeach()
set(configure ${CMAKE_COMMAND} -G ${CMAKE_GENERATOR} -S ${CMAKE_CURRENT_LIST_DIR}/parent -B ${scratch} -DSOURCE=${SOURCE}
  -DCMAKE_C_COMPILER=${CMAKE_C_COMPILER} -DCMAKE_CXX_COMPILER=${cxx_compiler})

# Sets `output` to the command that compiles the source whose path ends in `file`.
function(find_compile_command file)
  file(STRINGS ${scratch}/compile_commands.json commands REGEX "\"command\": .* -c .*/${file}")
  list(GET commands 0 output)
  set(output "${output}" PARENT_SCOPE)
endfunction()

run(${configure})
expect(output MATCHES "Targets: convkit_objects.convkit.convkit_static[.]" AND NOT output MATCHES "Peer")
expect(NOT EXISTS ${scratch}/compile_commands.json)
run(${CMAKE_CTEST_COMMAND} --test-dir ${scratch} --show-only)
expect(output MATCHES "Total Tests: 0")
run(${CMAKE_COMMAND} --install ${scratch} --prefix ${scratch}/prefix)
expect(NOT EXISTS ${scratch}/prefix)

run(${configure} -DCMAKE_EXPORT_COMPILE_COMMANDS=ON)
find_compile_command(portable_f32.c)
expect(output MATCHES " -O3 ")
find_compile_command(client.c)
expect(NOT output MATCHES " -[DOWf]")

run(${configure} -DCMAKE_BUILD_TYPE=Debug -DCMAKE_C_FLAGS=-ffast-math)
find_compile_command(portable_f32.c)
expect(NOT output MATCHES " -O" AND output MATCHES " -ffast-math .*-fno-fast-math ")
file(REMOVE_RECURSE ${scratch})
