# Fetches the peers from their makers' packages:
#
#   cmake -D PEERS_DIR=build/peers [-D CUDA=13] [-D ONEDNN=pip] -P cmake/fetch_peers.cmake
#
# CUDA is the major version to fetch cuDNN and NVRTC for, or `none`; by default the driver's, if there is one.
# ONEDNN is `conda`, `pip` or `none`; by default conda, if a client is on PATH. The environment variables
# CONVKIT_PEERS_CUDA and CONVKIT_PEERS_ONEDNN do the same.
cmake_minimum_required(VERSION 3.20)

if(NOT PEERS_DIR)
  message(FATAL_ERROR "Set PEERS_DIR to the folder `peers` in the build folder")
endif()
get_filename_component(PEERS_DIR ${PEERS_DIR} ABSOLUTE)
foreach(setting CUDA ONEDNN)
  if(NOT DEFINED ${setting})
    set(${setting} "$ENV{CONVKIT_PEERS_${setting}}")
  endif()
endforeach()
if(NOT CUDA MATCHES "^(12|13|none)?$" OR NOT ONEDNN MATCHES "^(conda|pip|none)?$")
  message(FATAL_ERROR "CUDA must be 12, 13 or none, and ONEDNN conda, pip or none; got '${CUDA}' and '${ONEDNN}'")
endif()

find_program(conda NAMES micromamba mamba conda)
set(pip python3 -m pip --disable-pip-version-check)

function(onednn_from_conda folder)
  if(NOT conda)
    set(result "no micromamba, mamba or conda on PATH" PARENT_SCOPE)
    return()
  endif()
  execute_process(COMMAND ${conda} create --yes --quiet --prefix ${folder} --override-channels --channel conda-forge
                          "onednn=3.13.*=omp*" RESULT_VARIABLE result)
  set(result ${result} PARENT_SCOPE)
endfunction()

# These wheels keep the library outside any Python package, where `pip install --target` drops it, so unpack them.
function(onednn_from_pip folder)
  set(wheels ${folder}/wheels)
  execute_process(COMMAND ${pip} download --only-binary :all: --dest ${wheels} "onednn-cpu-gomp>=2023.2"
                          "onednn-devel-cpu-gomp>=2023.2" RESULT_VARIABLE result)
  set(result ${result} PARENT_SCOPE)
  file(GLOB archives ${wheels}/*.whl)
  foreach(archive ${archives})
    file(ARCHIVE_EXTRACT INPUT ${archive} DESTINATION ${wheels})
  endforeach()
  file(GLOB headers ${wheels}/*.data/data/include)
  file(GLOB library ${wheels}/*.data/data/lib/libdnnl.so.3)
  file(COPY ${headers} DESTINATION ${folder})
  file(COPY ${library} DESTINATION ${folder}/lib)
  file(REMOVE_RECURSE ${wheels})
endfunction()

# cuDNN's wheel brings cuBLAS. Its headers need the runtime's, and those the crt/ headers.
function(nvidia_from_pip folder major)
  if(major EQUAL 12)
    set(packages nvidia-cuda-nvrtc-cu12 nvidia-cuda-runtime-cu12 nvidia-cuda-nvcc-cu12)
  else()
    set(packages nvidia-cuda-nvrtc==13.* nvidia-cuda-runtime==13.* nvidia-cuda-crt==13.*)
  endif()
  execute_process(COMMAND ${pip} install --only-binary :all: --no-warn-conflicts --target ${folder}
                          nvidia-cudnn-cu${major}==9.* ${packages} RESULT_VARIABLE result)
  set(result ${result} PARENT_SCOPE)
endfunction()

# fetch(NAME FETCHER [argument...]) fills PEERS_DIR/NAME, unless the same call has already done so. The function FETCHER
# sets `result` to 0 or to what went wrong. A failure keeps no half-filled folder and lets the other peer go on.
function(fetch name fetcher)
  set(folder ${PEERS_DIR}/${name})
  string(JOIN _ stamp ${folder}/.fetched ${fetcher} ${ARGN})
  if(EXISTS ${stamp})
    message(STATUS "${folder} is already fetched; delete it to fetch it again")
    return()
  endif()
  message(STATUS "Fetching into ${folder}")
  file(REMOVE_RECURSE ${folder})
  file(MAKE_DIRECTORY ${PEERS_DIR})
  cmake_language(CALL ${fetcher} ${folder} ${ARGN})
  if(result STREQUAL "0")
    file(TOUCH ${stamp})
  else()
    file(REMOVE_RECURSE ${folder})
    message(SEND_ERROR "${fetcher} failed (${result}); docs/peers.md lists other ways to get the peers")
  endif()
endfunction()

if(ONEDNN STREQUAL "conda" OR (ONEDNN STREQUAL "" AND conda))
  fetch(onednn onednn_from_conda)
elseif(NOT ONEDNN STREQUAL "none")
  fetch(onednn onednn_from_pip)
endif()

if(CUDA STREQUAL "")
  execute_process(COMMAND nvidia-smi OUTPUT_VARIABLE report ERROR_QUIET)
  if(NOT report MATCHES "CUDA[A-Z ]* Version *: *([0-9]+)")
    message(STATUS "No NVIDIA driver, so no cuDNN; CONVKIT_PEERS_CUDA=13 fetches it anyway")
  elseif(CMAKE_MATCH_1 LESS 12)
    message(STATUS "The driver is for CUDA ${CMAKE_MATCH_1}, and cuDNN is fetched only for 12 or later")
  elseif(CMAKE_MATCH_1 EQUAL 12)
    set(CUDA 12)
  else()
    set(CUDA 13) # later drivers run it too
  endif()
endif()
if(CUDA MATCHES "^[0-9]+$")
  fetch(python nvidia_from_pip ${CUDA})
endif()
