# Instruments everything with the sanitizers in CONVKIT_SANITIZE. Any finding ends the program.
add_compile_options(-fsanitize=${CONVKIT_SANITIZE} -fno-sanitize-recover=all)
add_link_options(-fsanitize=${CONVKIT_SANITIZE})
# Inlined by force, the kernels' templates take six times as long to instrument.
add_compile_definitions(always_inline=unused)
