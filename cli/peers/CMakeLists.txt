# The loader, and a module for each peer that is found.
add_library(convkit_peer_common OBJECT error.c ../check/numbers.c)
set_target_properties(convkit_peer_common PROPERTIES POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
target_include_directories(convkit_peer_common PUBLIC . .. ${PROJECT_SOURCE_DIR}/include)

add_library(convkit_peers STATIC candidates.c copy.c epilogue.c library.c loader.c race.c search.c shape.c
            $<TARGET_OBJECTS:convkit_peer_common>)
target_include_directories(convkit_peers PUBLIC . PRIVATE ..)
target_link_libraries(convkit_peers PUBLIC convkit PRIVATE OpenMP::OpenMP_C ${CMAKE_DL_LIBS} m)
# Modules lie beside libconvkit, on the program's run path. dlopen under a sanitizer sees only the older kind, DT_RPATH.
target_link_options(convkit_peers INTERFACE LINKER:--disable-new-dtags)

# convkit_peer_module(NAME file...): the target convkit_peer_NAME.
function(convkit_peer_module name)
  add_library(convkit_peer_${name} MODULE ${ARGN})
  set_target_properties(convkit_peer_${name} PROPERTIES C_VISIBILITY_PRESET hidden)
  target_link_libraries(convkit_peer_${name} PRIVATE convkit_peer_common m)
endfunction()

# The same for a peer that was found, with NAME_includes and NAME_libraries. The commands depend on it.
function(add_peer name)
  convkit_peer_module(${name} ${ARGN})
  set(module convkit_peer_${name})
  target_include_directories(${module} SYSTEM PRIVATE ${${name}_includes})
  target_link_libraries(${module} PRIVATE ${${name}_libraries})
  add_dependencies(convkit_peers ${module})
  # The peer stays where it was found. INSTALL_RPATH_USE_LINK_PATH would miss one in the build folder.
  list(TRANSFORM ${name}_libraries REPLACE "/[^/]+$" "" OUTPUT_VARIABLE folders)
  set_property(TARGET ${module} APPEND PROPERTY INSTALL_RPATH ${folders})
  set_property(TARGET ${module} PROPERTY BUILD_WITH_INSTALL_RPATH ON)
endfunction()

include(${PROJECT_SOURCE_DIR}/cmake/find_peers.cmake)

find_onednn()
if(onednn_libraries)
  add_peer(onednn onednn/epilogue.c onednn/layouts.c onednn/onednn.c onednn/plan.c)
  # By its flag, not its target: conda puts another libgomp beside oneDNN, of which CMake would warn.
  target_link_libraries(convkit_peer_onednn PRIVATE ${OpenMP_C_FLAGS})
endif()

find_cudnn()
if(cudnn_libraries)
  add_peer(cudnn cuda/gpu.c cuda/trial.c cudnn/constants.c cudnn/cudnn.c cudnn/descriptors.c cudnn/engines.c
           cudnn/forms.c cudnn/graph.c cudnn/legacy.c cudnn/pattern.c cudnn/plan.c cudnn/session.c)
  target_link_libraries(convkit_peer_cudnn PRIVATE OpenMP::OpenMP_C)
endif()

find_cublas()
if(cublas_libraries)
  add_peer(cublas cuda/gpu.c cuda/trial.c cublas/cublas.c cublas/operands.c cublas/product.c)
endif()
