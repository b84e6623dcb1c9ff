set(wide_kernels wide_f32.c wide_f64.c wide_i32.c wide_bytes.c wide_slides.c wide_amx_bf16.c wide_amx_bytes.c)
add_library(cpu_test_support STATIC cases.c epilogues.c strides.c support.c ${wide_kernels})
target_include_directories(cpu_test_support PRIVATE ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(cpu_test_support PRIVATE convkit_static m)
# Their vectors are wider than the baseline's registers, which is slow to optimise and passes through no public function.
set_source_files_properties(${wide_kernels} PROPERTIES COMPILE_OPTIONS "-Og;-Wno-psabi")

foreach(name amx backend bytes conv correlate finish fourier move transform windows winograd)
  convkit_test(cpu_${name} SOURCES ${name}.c LIBRARIES cpu_test_support)
endforeach()
