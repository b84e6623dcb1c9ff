foreach(name forward plan_time transposed)
  add_executable(example_${name} ${name}.c)
  set_target_properties(example_${name} PROPERTIES
    OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)
  target_link_libraries(example_${name} PRIVATE convkit)
endforeach()
