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

# Not by CMake's OpenMP target: a program needs the runtime of the compiler that built the library, whatever its own
# compiler and language. Every compiler finds GCC's by name.
if("gomp" IN_LIST OpenMP_C_LIB_NAMES)
  set(system_libraries gomp)
else()
  set(system_libraries ${OpenMP_C_LIBRARIES})
endif()
list(APPEND system_libraries pthread ${CMAKE_DL_LIBS} m)

add_library(convkit SHARED $<TARGET_OBJECTS:convkit_objects>)
add_library(convkit_static STATIC $<TARGET_OBJECTS:convkit_objects>)
set_target_properties(convkit PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
set_target_properties(convkit_static PROPERTIES OUTPUT_NAME convkit)
foreach(library convkit convkit_static)
  add_library(convkit::${library} ALIAS ${library})
  target_include_directories(${library} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_link_libraries(${library} PRIVATE ${system_libraries})
endforeach()
