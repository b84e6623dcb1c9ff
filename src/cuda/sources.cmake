# The CUDA back end's part of convkit_objects. The device code travels as text, and NVRTC compiles it at run time.
file(GLOB device_code CONFIGURE_DEPENDS cuda/kernels/*)
add_custom_command(OUTPUT device_code.c
  COMMAND ${CMAKE_COMMAND} -D FOLDER=${CMAKE_CURRENT_SOURCE_DIR}/cuda/kernels -D OUTPUT=device_code.c
          -P ${CMAKE_CURRENT_SOURCE_DIR}/cuda/embed.cmake
  DEPENDS cuda/embed.cmake ${device_code})
target_sources(convkit_objects PRIVATE
  ${CMAKE_CURRENT_BINARY_DIR}/device_code.c
  cuda/backend.c cuda/cache.c cuda/clock.c cuda/driver.c cuda/launch.c cuda/nvrtc.c cuda/program.c
  cuda/choice/choice.c cuda/choice/general.c cuda/choice/hopper.c cuda/choice/hopper_contract.c
  cuda/choice/hopper_correlate.c cuda/choice/hopper_cost.c cuda/choice/matrix.c cuda/choice/narrow.c
  cuda/choice/rearrange.c cuda/choice/stencil.c cuda/choice/tma.c
  cuda/choice/fma.c cuda/choice/fourier.c cuda/choice/lines.c cuda/choice/table.c cuda/choice/transform.c
  cuda/choice/blocks.c cuda/choice/windows.c cuda/choice/winograd.c)
