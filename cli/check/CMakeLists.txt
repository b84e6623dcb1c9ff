# The checker sees the library through its public header alone. A program links either kind of library beside it.
add_library(convkit_check STATIC
  bounds.c check.c columns.c compare.c data.c device.c draw.c epilogue.c fold_pixels.c fold_taps.c guards.c integers.c
  judge.c numbers.c pages.c pass.c pinning.c plan_subject.c probes.c projection.c random.c reference.c result.c
  scratch.c shape.c taint.c trial.c units.c view.c)
target_include_directories(convkit_check PUBLIC .. ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(convkit_check PRIVATE OpenMP::OpenMP_C ${CMAKE_DL_LIBS} m)
