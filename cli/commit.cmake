# Run at every build with SOURCE and HEADER set. The header changes only when the commit does.
set(commit "")
if(EXISTS ${SOURCE}/.git) # else git would describe whichever repository holds a copy of the sources
  execute_process(COMMAND git describe --always --dirty --abbrev=12 --exclude=* WORKING_DIRECTORY ${SOURCE}
    OUTPUT_VARIABLE commit OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
endif()
if(commit STREQUAL "")
  set(commit unknown)
endif()
file(CONFIGURE OUTPUT ${HEADER} CONTENT "#define CONVKIT_COMMIT \"${commit}\"\n")
