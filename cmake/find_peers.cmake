# Looks for the peers anew at each configuration, so that what `make peers` fetched is picked up. A peer's library is
# taken from beside its headers, never from another installation.

set(peers_dir ${PROJECT_BINARY_DIR}/peers)

# Sets `out` to the first folder that holds `header`, looking in the prefixes that follow it, then in the system's.
function(find_peer_header out header)
  unset(peer_header CACHE)
  find_path(peer_header ${header} HINTS ${ARGN} PATH_SUFFIXES include NO_CMAKE_PATH NO_CMAKE_ENVIRONMENT_PATH)
  set(${out} ${peer_header} PARENT_SCOPE)
  unset(peer_header CACHE)
endfunction()

# Sets `out` to the library file `name` of the installation whose headers are in `include`.
function(find_peer_library out name include)
  string(REGEX REPLACE "/include(/[^/]*)?/?$" "" prefix ${include})
  unset(peer_library CACHE)
  find_library(peer_library ${name} PATHS ${prefix} PATH_SUFFIXES lib lib64 lib/${CMAKE_LIBRARY_ARCHITECTURE}
               NO_DEFAULT_PATH)
  set(${out} ${peer_library} PARENT_SCOPE)
  unset(peer_library CACHE)
endfunction()

function(read_define out file name)
  file(STRINGS ${file} line REGEX "^#define +${name} +[A-Za-z0-9_]+" LIMIT_COUNT 1)
  string(REGEX REPLACE "^#define +${name} +([A-Za-z0-9_]+).*" "\\1" value "${line}")
  set(${out} "${value}" PARENT_SCOPE)
endfunction()

# The user's prefixes come before what `make peers` fetched, and that before anything else.
string(REPLACE ":" ";" user_prefixes "$ENV{CMAKE_PREFIX_PATH}")
list(PREPEND user_prefixes ${CMAKE_PREFIX_PATH})

# Within a find function: says why the peer is left out, and removes a module that an earlier build left.
macro(give_up peer reason)
  message(STATUS "Peer ${peer}: ${reason}; see docs/peers.md")
  file(REMOVE ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/libconvkit_peer_${peer}.so)
  return()
endmacro()

# Sets onednn_includes and onednn_libraries.
function(find_onednn)
  find_peer_header(include oneapi/dnnl/dnnl_version.h ${user_prefixes} ${peers_dir}/onednn)
  if(NOT include)
    give_up(onednn "not found")
  endif()
  read_define(major ${include}/oneapi/dnnl/dnnl_version.h DNNL_VERSION_MAJOR)
  read_define(runtime ${include}/oneapi/dnnl/dnnl_config.h DNNL_CPU_RUNTIME)
  if(NOT major EQUAL 3)
    give_up(onednn "${include} holds version ${major}, not 3")
  elseif(NOT runtime STREQUAL "DNNL_RUNTIME_OMP")
    give_up(onednn "${include} is not an OpenMP build, so its threads cannot be matched to convkit's")
  endif()
  find_peer_library(library libdnnl.so.3 ${include})
  if(NOT library)
    give_up(onednn "no libdnnl.so.3 beside ${include}")
  endif()
  message(STATUS "Peer onednn: ${library}")
  set(onednn_includes ${include} PARENT_SCOPE)
  set(onednn_libraries ${library} PARENT_SCOPE)
endfunction()

# Sets `out` to the prefixes that may hold NVIDIA's libraries. pip gives each wheel a folder under nvidia/.
function(list_nvidia_prefixes out)
  execute_process(COMMAND python3 -c "import nvidia; print(*nvidia.__path__, sep=';', end='')"
                  OUTPUT_VARIABLE python_folders ERROR_QUIET)
  set(prefixes)
  foreach(root ${user_prefixes} ${peers_dir}/python ${CUDAToolkit_ROOT} $ENV{CUDA_HOME} $ENV{CUDA_PATH} /usr/local/cuda
               /opt/cuda ${python_folders})
    list(APPEND prefixes ${root})
    foreach(wheel cudnn cublas cu13 cuda_runtime cuda_nvcc)
      list(APPEND prefixes ${root}/${wheel} ${root}/nvidia/${wheel})
    endforeach()
  endforeach()
  set(${out} ${prefixes} PARENT_SCOPE)
endfunction()

# Ends a find function that has set `prefixes`, `include` and `library`: sets PEER_includes and PEER_libraries, which
# take in the CUDA runtime and any further arguments.
macro(add_cuda_runtime peer)
  get_filename_component(wheels ${include}/../.. ABSOLUTE)
  list(PREPEND prefixes ${include} ${wheels}/cu13 ${wheels}/cuda_runtime ${wheels}/cuda_nvcc)
  find_peer_header(runtime_include cuda_runtime_api.h ${prefixes})
  find_peer_header(crt_include crt/host_defines.h ${prefixes})
  if(NOT runtime_include OR NOT crt_include)
    give_up(${peer} "${include} needs the CUDA runtime's headers")
  endif()
  read_define(runtime_version ${runtime_include}/cuda_runtime_api.h CUDART_VERSION)
  math(EXPR runtime_major "${runtime_version} / 1000")
  find_peer_library(runtime libcudart.so.${runtime_major} ${runtime_include})
  if(NOT runtime)
    give_up(${peer} "no libcudart.so.${runtime_major} beside ${runtime_include}")
  endif()
  message(STATUS "Peer ${peer}: ${library}")
  set(${peer}_includes ${include} ${runtime_include} ${crt_include} PARENT_SCOPE)
  set(${peer}_libraries ${library} ${ARGN} ${runtime} PARENT_SCOPE)
endmacro()

# Sets cudnn_includes and cudnn_libraries.
function(find_cudnn)
  list_nvidia_prefixes(prefixes)
  find_peer_header(include cudnn_version.h ${prefixes})
  if(NOT include)
    give_up(cudnn "not found")
  endif()
  read_define(major ${include}/cudnn_version.h CUDNN_MAJOR)
  if(NOT major EQUAL 9)
    give_up(cudnn "${include} holds version ${major}, not 9")
  endif()
  find_peer_library(library libcudnn.so.9 ${include})
  if(NOT library)
    give_up(cudnn "no libcudnn.so.9 beside ${include}")
  endif()
  add_cuda_runtime(cudnn)
endfunction()

# Sets cublas_includes and cublas_libraries.
function(find_cublas)
  list_nvidia_prefixes(prefixes)
  find_peer_header(include cublasLt.h ${prefixes})
  if(NOT include)
    give_up(cublas "not found")
  endif()
  read_define(major ${include}/cublas_api.h CUBLAS_VER_MAJOR)
  if(major LESS 12)
    give_up(cublas "${include} holds version ${major}, not 12 or later")
  endif()
  find_peer_library(library libcublas.so.${major} ${include})
  find_peer_library(lt_library libcublasLt.so.${major} ${include})
  if(NOT library OR NOT lt_library)
    give_up(cublas "no libcublas.so.${major} and libcublasLt.so.${major} beside ${include}")
  endif()
  add_cuda_runtime(cublas ${lt_library})
endfunction()
