# Stands in for the project in a wheel's build: it compiles nothing, and installs from the finished build folder BUILT.
cmake_minimum_required(VERSION 3.20)
project(built LANGUAGES NONE)
add_custom_target(convkit_python)
add_custom_target(convkit_cli)
install(SCRIPT ${BUILT}/python/cmake_install.cmake COMPONENT python)
