# Compiled once, for both the static and the shared library.
add_library(convkit_objects OBJECT
  api/context.c api/environment.c api/log.c api/measuring.c api/planning.c api/request.c
  core/files.c core/problem_text.c core/store.c core/text.c
  core/error.c core/normalise.c core/parallel.c core/phases.c core/plan.c core/primitives.c core/problem.c core/run.c core/search.c
  core/sized.c core/support.c core/task.c core/timing.c core/tune.c core/types.c core/views.c
  solvers/adapter.c solvers/bias_gradient.c solvers/blocks.c solvers/direct.c solvers/families.c solvers/fft.c
  solvers/gemm.c solvers/implicit_gemm.c solvers/implicit_gemm_atomic.c solvers/primitive.c solvers/rounds.c
  solvers/staging.c solvers/winograd.c solvers/zero_point.c)
set_target_properties(convkit_objects PROPERTIES POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
target_include_directories(convkit_objects PRIVATE . ../include)
target_link_libraries(convkit_objects PRIVATE OpenMP::OpenMP_C)
include(cpu/sources.cmake)
include(cuda/sources.cmake)

add_library(convkit SHARED $<TARGET_OBJECTS:convkit_objects>)
add_library(convkit_static STATIC $<TARGET_OBJECTS:convkit_objects>)
set_target_properties(convkit PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
set_target_properties(convkit_static PROPERTIES OUTPUT_NAME convkit)
foreach(library convkit convkit_static)
  target_include_directories(${library} PUBLIC ../include)
  target_link_libraries(${library} PRIVATE OpenMP::OpenMP_C Threads::Threads ${CMAKE_DL_LIBS} m)
endforeach()
