# The host twin: a libcuda and a libnvrtc that run the GPU kernels on the CPU. The C++ compiler is needed only when a
# test runs, so the project does not enable the language.
find_program(CONVKIT_TWIN_CXX NAMES $ENV{CXX} c++ g++ clang++ DOC "The C++ compiler for the host twin's kernels")

# convkit_twin_test(NAME [ARCHITECTURE 80|86|90] [SMS count] COMMAND program argument...): a test whose device `cuda`
# is the twin, by default of an H100. If the twin is built, a program that finds no device fails.
function(convkit_twin_test name)
  cmake_parse_arguments(PARSE_ARGV 1 test "" "ARCHITECTURE;SMS" "COMMAND")
  if(NOT TARGET twin_driver)
    add_test(NAME ${name} COMMAND ${CMAKE_COMMAND} -E echo "Skipped: the host twin needs x86-64 and a C++ compiler")
    set_tests_properties(${name} PROPERTIES SKIP_REGULAR_EXPRESSION "^Skipped: ")
    return()
  endif()
  get_target_property(folder twin_driver LIBRARY_OUTPUT_DIRECTORY)
  string(JOIN : path ${folder} $ENV{LD_LIBRARY_PATH})
  set(environment LD_LIBRARY_PATH=${path} CONVKIT_CACHE_DIR=${folder}/cache OMP_WAIT_POLICY=passive
    CONVKIT_TWIN_ARCHITECTURE=${test_ARCHITECTURE} CONVKIT_TWIN_SMS=${test_SMS} CONVKIT_TWIN_MUTATION=)
  add_test(NAME ${name} COMMAND ${test_COMMAND} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "${environment}" LABELS twin TIMEOUT 900)
endfunction()

file(GLOB kinds CONFIGURE_DEPENDS kinds/*.c)

if(CONVKIT_TWIN_CXX AND CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/lib)
  add_library(twin_driver SHARED
    driver/card.c driver/encode.c driver/memory.c driver/module.c driver/stream.c
    machine/access.c machine/fiber.c machine/grid.c machine/mbarrier.c machine/mma.c machine/numbers.c machine/queue.c
    machine/threads.c machine/tma.c machine/wgmma.c)
  add_library(twin_compiler SHARED compiler.c)
  set_target_properties(twin_driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1)
  set_target_properties(twin_compiler PROPERTIES OUTPUT_NAME nvrtc SOVERSION 13)
  foreach(library twin_driver twin_compiler)
    set_target_properties(${library} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${folder})
    target_include_directories(${library} PRIVATE . ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include)
    target_compile_definitions(${library} PRIVATE TWIN_FOLDER="${folder}")
    add_dependencies(tests ${library})
  endforeach()

  # Neither sanitizers nor shadow stacks can follow a fiber. A debug build would be too slow to use.
  target_compile_options(twin_driver PRIVATE -O3 -fno-sanitize=all -fcf-protection=none -fno-strict-aliasing
    -fno-semantic-interposition)
  target_link_options(twin_driver PRIVATE LINKER:-Bsymbolic)
  target_link_libraries(twin_driver PRIVATE Threads::Threads ${CMAKE_DL_LIBS} m)

  # All that goes into a kernel from here, so that a change empties the kernel cache.
  set(inputs ${CONVKIT_TWIN_CXX})
  foreach(file compiler.c image.h kernels/device.cuh kernels/export.cuh kernels/instructions.h)
    file(SHA1 ${CMAKE_CURRENT_SOURCE_DIR}/${file} hash)
    string(APPEND inputs ${hash})
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  endforeach()
  string(SHA1 hash "${inputs}")
  string(SUBSTRING ${hash} 0 8 hash)
  target_compile_definitions(twin_compiler PRIVATE
    TWIN_HASH=0x${hash}U TWIN_CXX="${CONVKIT_TWIN_CXX}" TWIN_KERNELS="${CMAKE_CURRENT_SOURCE_DIR}/kernels")

  add_library(twin_checks OBJECT kinds.c nans.c recipes.c)
  target_include_directories(twin_checks PUBLIC . .. ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(twin_checks PUBLIC convkit_check convkit_static m)
  foreach(file calls.c mutations.c ${kinds})
    get_filename_component(name ${file} NAME_WE)
    add_executable(test_twin_${name} ${file})
    set_target_properties(test_twin_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
    target_link_libraries(test_twin_${name} PRIVATE twin_checks)
    add_dependencies(tests test_twin_${name})
  endforeach()
endif()

convkit_twin_test(twin_calls SMS 2 COMMAND test_twin_calls)
convkit_twin_test(twin_mutations SMS 2 COMMAND test_twin_mutations)
foreach(file ${kinds})
  get_filename_component(name ${file} NAME_WE)
  convkit_twin_test(twin_${name} SMS 4 COMMAND test_twin_${name} $<IF:$<BOOL:${CONVKIT_THOROUGH}>,5,1>)
endforeach()
# The portable kernels are the same code on every card, so only one card takes the full number of plans.
convkit_twin_test(twin_portable_sm80 ARCHITECTURE 80 SMS 4 COMMAND test_twin_portable 1)
convkit_twin_test(twin_portable_sm86 ARCHITECTURE 86 SMS 4 COMMAND test_twin_portable 1)
if(NOT CONVKIT_THOROUGH)
  set_tests_properties(twin_portable_sm80 twin_portable_sm86 PROPERTIES DISABLED ON)
endif()
convkit_twin_test(twin_edges COMMAND convkit_cli verify cases/edges.csv --device cuda
  --shard 1/$<IF:$<BOOL:${CONVKIT_THOROUGH}>,1,2>)
convkit_twin_test(twin_random SMS 3 COMMAND convkit_cli verify --random 18 --device cuda)
convkit_twin_test(twin_random_sm80 ARCHITECTURE 80 SMS 3 COMMAND convkit_cli verify --random 18 --seed 2 --device cuda)
set_tests_properties(twin_hopper twin_random twin_portable PROPERTIES COST 50)
