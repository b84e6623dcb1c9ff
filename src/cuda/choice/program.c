#include "cuda/choice/program.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "core/types.h"

void cvk_program_append(cvk_program *program, const char *format, ...) {
    char *end = program->macros + program->length;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(end, sizeof program->macros - program->length, format, arguments);
    va_end(arguments);
    program->length += strlen(end);
}

void cvk_define(cvk_program *program, const char *macro, int64_t value) {
    cvk_program_append(program, "#define %s %" PRId64 "\n", macro, value);
}

void cvk_define_type(cvk_program *program, const char *macro, int32_t type) {
    cvk_program_append(program, "#define %s %s\n", macro, cvk_type(type)->name);
}

void cvk_append_double(cvk_program *program, double value) {
    int exponent;
    const uint64_t digits = (uint64_t)ldexp(frexp(fabs(value), &exponent), DBL_MANT_DIG);
    cvk_program_append(program, "%s0x%" PRIx64 "p%d,", value < 0 ? "-" : "", digits, exponent - DBL_MANT_DIG);
}
