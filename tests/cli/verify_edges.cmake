# Every kernel of DEVICE on every edge case, in each pass, type and layout. CONVKIT is the command.
execute_process(COMMAND ${CONVKIT} info --device ${DEVICE} RESULT_VARIABLE status ERROR_VARIABLE reason)
if(status STREQUAL "1")
  message("Skipped: ${reason}")
  return()
endif()

function(verify_edges)
  execute_process(COMMAND ${CONVKIT} verify cases/edges.csv --device ${DEVICE} --kernel all --type all --layout all ${ARGN}
    RESULT_VARIABLE status OUTPUT_VARIABLE table ECHO_OUTPUT_VARIABLE)
  if(NOT status STREQUAL "0" OR NOT table MATCHES "convkit: [0-9]+ ok, 0 unsupported, 0 wrong, 0 failed")
    message(FATAL_ERROR "Every row must be ok on ${DEVICE}; the exit status was ${status}")
  endif()
endfunction()

verify_edges(--op all)
if(DEVICE STREQUAL "cuda") # atomics run only when named, and only a GPU has them
  verify_edges(--op backward_filter --algo implicit_gemm_atomic)
endif()
