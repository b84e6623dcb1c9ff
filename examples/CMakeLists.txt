# add_example(NAME [library...])
function(add_example name)
  add_executable(example_${name} ${name}.c)
  set_target_properties(example_${name} PROPERTIES
    OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)
  target_link_libraries(example_${name} PRIVATE convkit::convkit ${ARGN})
endfunction()

add_example(forward)
add_example(plan_time)
add_example(transposed)

find_package(CUDAToolkit 11.4 QUIET)
if(CUDAToolkit_FOUND)
  add_example(cuda_stream CUDA::cudart)
else()
  message(STATUS "No CUDA toolkit, so the example cuda_stream is left out")
endif()
