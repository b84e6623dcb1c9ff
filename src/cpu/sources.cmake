# The CPU back end's part of convkit_objects.
target_sources(convkit_objects PRIVATE
  cpu/contract.c cpu/correlate.c cpu/correlate_plan.c cpu/cost.c cpu/cpu.c cpu/dots.c cpu/dots_plan.c cpu/machine.c
  cpu/slide.c cpu/slide_gradient.c cpu/slide_patch.c cpu/slide_plan.c
  cpu/measure.c cpu/partition.c cpu/pixels.c cpu/rearrange.c cpu/stencil.c cpu/sweep.c
  cpu/contract_planes.c cpu/contract_staged.c cpu/correlate_staging.c cpu/slabs.c cpu/staging.c
  cpu/tile_runs.c cpu/transform_runs.c
  cpu/fold.c cpu/fourier.c cpu/lines.c cpu/transform.c cpu/unfold.c cpu/unfold_pixels.c cpu/unfold_planes.c
  cpu/amx.c cpu/amx_plan.c cpu/contract_bytes.c cpu/winograd.c cpu/winograd_plan.c)

# An instruction set has a file for each sum type, one for staging each type of float, and one for sliding tiles.
function(convkit_cpu_kernels name)
  set(files cpu/kernels/${name}_f32.c cpu/kernels/${name}_f64.c cpu/kernels/${name}_i32.c
    cpu/kernels/${name}_staging_f32.c cpu/kernels/${name}_staging_f64.c cpu/kernels/${name}_slides.c)
  target_sources(convkit_objects PRIVATE ${files})
  set_source_files_properties(${files} PROPERTIES COMPILE_OPTIONS "${ARGN}")
endfunction()

# And one for each way in which it multiplies narrow types.
function(convkit_cpu_narrow_kernels name)
  target_sources(convkit_objects PRIVATE cpu/kernels/${name}.c)
  set_source_files_properties(cpu/kernels/${name}.c PROPERTIES COMPILE_OPTIONS "${ARGN}")
endfunction()

convkit_cpu_kernels(portable)
convkit_cpu_narrow_kernels(portable_bytes)

# Only these files may use more than the baseline instructions; machine.c picks among them at run time.
if(CONVKIT_X86_KERNELS AND CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
  convkit_cpu_kernels(avx2 -mavx2 -mfma -mf16c)
  # Tuned for any processor, gcc spills addresses to vector registers, and moving them takes the multipliers' ports.
  set(avx512 -mavx512f -mprfchw -mtune=icelake-server -mprefer-vector-width=512)
  convkit_cpu_kernels(avx512 ${avx512})
  convkit_cpu_narrow_kernels(avx2_bytes -mavx2 -mfma -mf16c)
  convkit_cpu_narrow_kernels(avx2_vnni -mavx2 -mfma -mf16c -mavxvnni)
  convkit_cpu_narrow_kernels(avx512_vnni ${avx512} -mavx512vnni)
  foreach(name amx_bf16 amx_bytes)
    convkit_cpu_narrow_kernels(${name} ${avx512} -mavx512bw -mavx512vl -mavx512vbmi -mavx512bf16 -mbmi2)
  endforeach()
  set_source_files_properties(cpu/machine.c PROPERTIES COMPILE_DEFINITIONS CVK_X86_KERNELS)
endif()
