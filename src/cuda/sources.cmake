# The CUDA back end's part of convkit_objects. The device code travels as text, and NVRTC compiles it at run time.
file(GLOB device_code CONFIGURE_DEPENDS cuda/kernels/*)
add_custom_command(OUTPUT device_code.c
  COMMAND ${CMAKE_COMMAND} -D FOLDER=${CMAKE_CURRENT_SOURCE_DIR}/cuda/kernels -D OUTPUT=device_code.c
          -P ${CMAKE_CURRENT_SOURCE_DIR}/cuda/embed.cmake
  DEPENDS cuda/embed.cmake ${device_code})
file(GLOB kernel_choice CONFIGURE_DEPENDS cuda/choice/*.c)
target_sources(convkit_objects PRIVATE
  ${CMAKE_CURRENT_BINARY_DIR}/device_code.c ${kernel_choice}
  cuda/backend.c cuda/cache.c cuda/clock.c cuda/disk.c cuda/driver.c cuda/launch.c cuda/nvrtc.c)
