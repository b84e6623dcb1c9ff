# The CPU back end's part of convkit_objects.
target_sources(convkit_objects PRIVATE
  cpu/contract.c cpu/correlate.c cpu/correlate_plan.c cpu/cost.c cpu/cpu.c cpu/dots.c cpu/dots_plan.c cpu/machine.c
  cpu/measure.c cpu/partition.c cpu/pixels.c cpu/rearrange.c cpu/stencil.c cpu/sweep.c cpu/kernels/portable.c)

# Only these two files may use more than the baseline instructions; machine.c picks among them at run time.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
  target_sources(convkit_objects PRIVATE cpu/kernels/avx2.c cpu/kernels/avx512.c)
  set_source_files_properties(cpu/kernels/avx2.c PROPERTIES COMPILE_OPTIONS "-mavx2;-mfma;-mf16c")
  set_source_files_properties(cpu/kernels/avx512.c PROPERTIES COMPILE_OPTIONS "-mavx512f")
  set_source_files_properties(cpu/machine.c PROPERTIES COMPILE_DEFINITIONS CVK_X86_KERNELS)
endif()
