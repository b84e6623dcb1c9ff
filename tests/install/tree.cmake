# The installed commands work after a move, with every peer that they have in the build folder, and the library is small.
cmake_minimum_required(VERSION 3.20)
include(${CMAKE_CURRENT_LIST_DIR}/common.cmake)

make_scratch()
install_moved(runtime commands peers cases)
set(bindir ${prefix}/${CMAKE_INSTALL_BINDIR})
expect(NOT EXISTS ${libdir}/libconvkit.a AND NOT EXISTS ${prefix}/${CMAKE_INSTALL_INCLUDEDIR})

foreach(command convkit benchmark)
  run(ldd ${bindir}/${command})
  expect(output MATCHES "libconvkit.so.[0-9]+ => [^\n]*/moved here/")
endforeach()
run(${bindir}/convkit verify n=1,c=2,k=3,input=5x5,filter=3x3 --device cpu)
run(${bindir}/convkit cases ${prefix}/${CMAKE_INSTALL_DATAROOTDIR}/convkit/cases/resnet50.csv)

# Sets `out` to the lines that give a peer's version.
function(list_peers out convkit)
  run(${convkit} info)
  string(REGEX MATCHALL "\n(onednn|cudnn|cublas) +[0-9.]+" lines "${output}")
  set(${out} "${lines}" PARENT_SCOPE)
endfunction()
list_peers(built_peers ${BUILD}/bin/convkit)
list_peers(installed_peers ${bindir}/convkit)
foreach(peer ${built_peers})
  expect(${peer} IN_LIST installed_peers)
endforeach()

# An empty entry in a run path stands for the working folder.
if(COMPILER_ID STREQUAL "GNU")
  file(GLOB binaries ${BUILD}/bin/* ${BUILD}/lib/libconvkit_peer_cu*.so ${BUILD}/lib/libconvkit_peer_onednn.so)
  run(${CMAKE_READELF} --dynamic ${binaries})
  expect(output MATCHES "PATH" AND NOT output MATCHES "::|:]")
endif()

if(CMAKE_BUILD_TYPE STREQUAL "Release" AND NOT CMAKE_C_FLAGS MATCHES "-g|-fsanitize|-coverage")
  file(SIZE ${libdir}/libconvkit.so.${VERSION} bytes)
  message("The shared library has ${bytes} bytes")
  expect(${bytes} LESS 5000000)
else()
  message("Skipped: the size, whose limit holds for a plain Release build")
endif()
file(REMOVE_RECURSE ${scratch})
