# A C project and a C++ project find the installed package, and their programs run.
cmake_minimum_required(VERSION 3.20)
include(${CMAKE_CURRENT_LIST_DIR}/common.cmake)
if(NOT cxx_compiler)
  message("Skipped: no C++ compiler")
  return()
endif()

make_scratch()
file(COPY ${CMAKE_CURRENT_LIST_DIR}/client DESTINATION ${scratch})
set(configure ${CMAKE_COMMAND} -G ${CMAKE_GENERATOR} -S ${scratch}/client)

function(check_language language standard compiler)
  set(folder ${scratch}/${language})
  string(JOIN " " flags ${CMAKE_C_FLAGS} ${strict})
  run(${configure} -B ${folder} -DLANGUAGE=${language} -DCMAKE_${language}_COMPILER=${compiler}
    -DCMAKE_${language}_STANDARD=${standard} -DCMAKE_${language}_FLAGS=${flags}
    ${location} -DWANTED_VERSION=${VERSION} -DWANTED_COMPONENTS=static)
  run(${CMAKE_COMMAND} --build ${folder})
  check_client(${folder}/shared shared)
  check_client(${folder}/static static)
endfunction()

function(expect_refusal reason)
  execute_process(COMMAND ${configure} -B ${scratch}/C ${ARGN} OUTPUT_QUIET ERROR_VARIABLE output)
  expect(output MATCHES "CMake Error.*${reason}")
endfunction()

install_moved(runtime development static)
if(CMAKE_INSTALL_LIBDIR STREQUAL "lib64") # where CMake does not look on Debian or Arch
  set(location -Dconvkit_DIR=${libdir}/cmake/convkit)
else()
  set(location -DCMAKE_PREFIX_PATH=${prefix})
endif()
check_language(C 11 ${CMAKE_C_COMPILER})
check_language(CXX 17 ${cxx_compiler})

install_moved(runtime development)
run(${configure} -B ${scratch}/C -DWANTED_COMPONENTS=)
expect_refusal("`static` is not installed" -DWANTED_COMPONENTS=static)
expect_refusal("version: ${VERSION}" -DWANTED_COMPONENTS= -DWANTED_VERSION=99)
file(REMOVE_RECURSE ${scratch})
