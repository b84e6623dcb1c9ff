# A project in one LANGUAGE, C or CXX, that builds a program on each installed library.
cmake_minimum_required(VERSION 3.20)
project(client ${LANGUAGE})

find_package(convkit ${WANTED_VERSION} REQUIRED ${WANTED_COMPONENTS})

# Warnings in the header count too.
set(CMAKE_NO_SYSTEM_FROM_IMPORTED ON)
set(CMAKE_${LANGUAGE}_EXTENSIONS OFF)
set_source_files_properties(client.c PROPERTIES LANGUAGE ${LANGUAGE})

add_executable(shared client.c)
target_link_libraries(shared PRIVATE convkit::convkit)
if(TARGET convkit::convkit_static)
  add_executable(static client.c)
  target_link_libraries(static PRIVATE convkit::convkit_static)
endif()
