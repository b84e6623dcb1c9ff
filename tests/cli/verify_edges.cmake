# The edge cases on DEVICE. CONVKIT is the command.
execute_process(COMMAND ${CONVKIT} info --device ${DEVICE} RESULT_VARIABLE status ERROR_VARIABLE reason)
if(status STREQUAL "1")
  message("Skipped: ${reason}")
  return()
endif()

# `unsupported` is a pattern for the number of such rows.
function(verify_edges unsupported)
  execute_process(COMMAND ${CONVKIT} verify cases/edges.csv --device ${DEVICE} ${ARGN}
    RESULT_VARIABLE status OUTPUT_VARIABLE table ECHO_OUTPUT_VARIABLE)
  if(NOT status STREQUAL "0" OR NOT table MATCHES "convkit: [0-9]+ ok, ${unsupported} unsupported, 0 wrong, 0 failed")
    message(FATAL_ERROR "Rows did not pass on ${DEVICE} with ${ARGN}; the exit status was ${status}")
  endif()
endfunction()

set(any "[0-9]+")
set(reals f64,f32,tf32,f16,bf16)
set(common --kernel all --type f32,f16,bf16 --layout nhwc,nchw)
if(DEVICE STREQUAL "cuda")
  verify_edges(0 --fuse bias,residual,relu --kernel all --type f16,i8 --layout nhwc)
  verify_edges(0 --fuse bias,relu --per-sample-filter --kernel all --type i8 --layout nchw_vect_c4)
  verify_edges(0 --fuse bias,residual,hswish --per-sample-filter --type f32,f16,i8 --layout nhwc,nchw)
  verify_edges(0 --fuse float_bias,relu6,channel_scales --type all --layout nchw,nchw_vect_c32)
  verify_edges(0 --fuse bias,zero_points --type u8,i8/i8/i32,u8/i8/f32 --layout nhwc,nchw_vect_c4)
  verify_edges(${any} --fuse bias,residual,silu,zero_points --algo all --type u8 --layout nhwc)
  verify_edges(${any} --fuse bias,residual_scale,gelu,scale,output_scale --algo all --type f32,bf16 --layout gnhwc)
  verify_edges(0 --op all ${common})
  verify_edges(0 --op backward_filter --algo implicit_gemm_atomic ${common}) # it runs only when named
  verify_edges(0 --op forward,im2col,col2im --type all --layout all)
  verify_edges(0 --op backward_data,backward_filter --type ${reals} --layout all)
  verify_edges(${any} --algo all --op all --type all --layout all)
  return()
endif()

# The 16-bit types share out the layouts, and AVX2 has them the other way round.
set(halves f16 bf16)
if(DEVICE STREQUAL "cpu:avx2")
  list(REVERSE halves)
endif()
foreach(layout nhwc nchw)
  list(POP_FRONT halves half)
  verify_edges(0 --op forward --kernel all --type f32,${half} --layout ${layout})
endforeach()
# To stay quick, the backward passes force each kernel in one type and layout, and meet the others in one mixed run.
verify_edges(0 --op backward_data,backward_filter --kernel all)
verify_edges(0 --op backward_data,backward_filter --type f16/bf16/f16 --layout nchw)

# Every family runs on a slice of the whole table. The three instruction sets share out the cases, in shards that each
# have a type and a layout of their own.
set(types f32 i8 f64 f16 u8 tf32 bf16 i32)
set(layouts nchw_vect_c4 nhwc gnhwc nchw nchw_vect_c32 nchw/nchw_vect_c4/gnhwc nchw_vect_c32/gnhwc/nhwc)
set(epilogues bias+residual+relu float_bias+relu6+channel_scales bias+hswish+per_sample_filter
  bias+residual_scale+silu+scale gelu+output_scale)
set(devices cpu:portable cpu:avx2 cpu:avx512)
list(FIND devices ${DEVICE} turn)
foreach(type IN LISTS types)
  list(FIND types ${type} position)
  math(EXPR shard "3 * ${position} + ${turn} + 1")
  math(EXPR position "${shard} % 7")
  list(GET layouts ${position} layout)
  set(slice --shard ${shard}/24 --type ${type} --layout ${layout})
  verify_edges(${any} ${slice} --algo all --op all)
  verify_edges(0 ${slice} --op forward,im2col,col2im)
  math(EXPR position "${shard} % 5")
  list(GET epilogues ${position} epilogue)
  if(type STREQUAL "u8" OR (type STREQUAL "i8" AND turn EQUAL 1))
    string(APPEND epilogue +zero_points)
  endif()
  verify_edges(0 ${slice} --fuse ${epilogue})
  verify_edges(${any} ${slice} --shard ${shard}/72 --algo all --fuse ${epilogue}) # the slice's first case
endforeach()
