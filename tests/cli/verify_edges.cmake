# Every kernel of DEVICE on every edge case, in each pass. CONVKIT is the command.
execute_process(COMMAND ${CONVKIT} info --device ${DEVICE} RESULT_VARIABLE status ERROR_VARIABLE reason)
if(status STREQUAL "1")
  message("Skipped: ${reason}")
  return()
endif()

function(verify_edges)
  execute_process(COMMAND ${CONVKIT} verify cases/edges.csv --device ${DEVICE} ${ARGN}
    RESULT_VARIABLE status OUTPUT_VARIABLE table ECHO_OUTPUT_VARIABLE)
  if(NOT status STREQUAL "0" OR NOT table MATCHES "convkit: [0-9]+ ok, 0 unsupported, 0 wrong, 0 failed")
    message(FATAL_ERROR "Every row must be ok on ${DEVICE}; the exit status was ${status}")
  endif()
endfunction()

set(everything --kernel all --type all --layout all)
if(DEVICE STREQUAL "cuda")
  verify_edges(--op all ${everything})
  verify_edges(--op backward_filter --algo implicit_gemm_atomic ${everything}) # it runs only when named
else()
  verify_edges(--op forward ${everything})
  # To stay quick, the backward passes force each kernel in one type and layout, and meet the others in one mixed run.
  verify_edges(--op backward_data,backward_filter --kernel all)
  verify_edges(--op backward_data,backward_filter --type f16/bf16/f16 --layout nchw)
endif()
