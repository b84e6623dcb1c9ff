# What the scripts share. Each works in `scratch`, outside the checkout, and removes it only if it passes.
load_cache(${BUILD} READ_WITH_PREFIX "" CMAKE_BUILD_TYPE CMAKE_C_COMPILER CMAKE_C_FLAGS CMAKE_GENERATOR CONVKIT_TWIN_CXX
  CMAKE_INSTALL_BINDIR CMAKE_INSTALL_DATAROOTDIR CMAKE_INSTALL_INCLUDEDIR CMAKE_INSTALL_LIBDIR CMAKE_READELF)
set(cxx_compiler ${CONVKIT_TWIN_CXX})
set(strict -Wall -Wextra -Wshadow -Wconversion -Wundef -pedantic -Werror)

# run(command argument...): fails unless the command succeeds, and sets `output`.
function(run)
  execute_process(COMMAND ${ARGN} RESULT_VARIABLE status OUTPUT_VARIABLE output ERROR_VARIABLE errors
    OUTPUT_STRIP_TRAILING_WHITESPACE)
  if(NOT status EQUAL 0)
    list(JOIN ARGN " " command)
    message(FATAL_ERROR "`${command}` gave ${status}:\n${output}\n${errors}")
  endif()
  set(output "${output}" PARENT_SCOPE)
endfunction()

# expect(condition...): as for `if`.
function(expect)
  if(NOT (${ARGN}))
    list(JOIN ARGN " " condition)
    message(FATAL_ERROR "Expected: ${condition}\nThe last output was:\n${output}")
  endif()
endfunction()

# Sets `scratch`. Programs that start later have a cache in it, and find libraries by their run paths alone.
macro(make_scratch)
  run(mktemp -d -t convkit.XXXXXX)
  set(scratch ${output})
  set(ENV{CONVKIT_CACHE_DIR} ${scratch}/cache)
  set(ENV{OMP_WAIT_POLICY} passive)
  unset(ENV{LD_LIBRARY_PATH})
endmacro()

# install_moved(component...): stages them with DESTDIR, as a packager does, then moves them to `prefix`.
function(install_moved)
  set(prefix "${scratch}/moved here")
  foreach(component ${ARGN})
    run(${CMAKE_COMMAND} -E env DESTDIR=${scratch}/stage
      ${CMAKE_COMMAND} --install ${BUILD} --prefix /opt/convkit --component ${component})
  endforeach()
  file(REMOVE_RECURSE ${prefix})
  file(RENAME ${scratch}/stage/opt/convkit ${prefix})
  set(prefix ${prefix} PARENT_SCOPE)
  set(libdir ${prefix}/${CMAKE_INSTALL_LIBDIR} PARENT_SCOPE)
endfunction()

# Runs a build of client/client.c, and checks that it uses the `shared` or the `static` library.
function(check_client program kind)
  run(${program})
  expect(output STREQUAL "${VERSION}: 321 432")
  run(ldd ${program})
  if(kind STREQUAL "shared")
    expect(output MATCHES "libconvkit.so.[0-9]+ => [^\n]*/moved here/")
  else()
    expect(NOT output MATCHES "libconvkit")
  endif()
endfunction()
