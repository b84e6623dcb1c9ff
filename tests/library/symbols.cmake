# The shared library exports the header's functions and nothing else, and the static one defines only cvk_ names.
# Nothing ends the program, and only the log prints.
function(list_symbols result)
  execute_process(COMMAND ${NM} --format=posix ${ARGN} OUTPUT_VARIABLE text COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCHALL "\n[A-Za-z_][A-Za-z0-9_]*[ @]" names "\n${text}")
  list(TRANSFORM names REPLACE "[\n @]" "")
  list(SORT names)
  set(${result} ${names} PARENT_SCOPE)
endfunction()

file(STRINGS ${HEADER} declared REGEX "^CVK_API ")
list(TRANSFORM declared REPLACE "^[^(]*(cvk_[a-z_]+)\\(.*" "\\1")
list(FILTER declared INCLUDE REGEX "^cvk_")
list(SORT declared)
list_symbols(exported --dynamic --defined-only ${SHARED})
if(NOT declared OR NOT declared STREQUAL exported)
  message(FATAL_ERROR "declared: ${declared}\nexported: ${exported}")
endif()

list_symbols(foreign --extern-only --defined-only ${STATIC})
list(FILTER foreign EXCLUDE REGEX "^cvk_")
execute_process(COMMAND ${NM} --format=posix --print-file-name --undefined-only ${STATIC}
  OUTPUT_VARIABLE called COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "\\[[^\n]*: (_*printf(_chk)?|puts|perror|stdout|stderr|_?exit|abort|__assert_fail|cudnn[^ ]*|dnnl[^ ]*) "
  forbidden "${called}")
if(foreign OR NOT forbidden STREQUAL "[log.c.o]: stderr ")
  message(FATAL_ERROR "defined without the prefix: ${foreign}\ncalled: ${forbidden}")
endif()
