#include "check/result.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static const char *const check_names[] = {[CHECK_EXACT] = "exact",
                                          [CHECK_REAL] = "real",
                                          [CHECK_PROJECTION] = "projection",
                                          [CHECK_GUARDS] = "guards",
                                          [CHECK_REPEATS] = "repeats"};

bool check_fail(check_result *result, const char *format, ...) {
    *result = (check_result){.status = CHECK_FAILED, .error = NAN};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(result->note, sizeof result->note, format, arguments);
    va_end(arguments);
    return false;
}

bool check_catch(check_result *result, uint32_t by, const char *format, ...) {
    result->caught_by |= by;
    if (result->status != CHECK_OK) return false;
    result->status = CHECK_WRONG;
    int used = snprintf(result->note, sizeof result->note, "%s: ", check_names[by]);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(result->note + used, sizeof result->note - used, format, arguments);
    va_end(arguments);
    return false;
}

void check_add_to_note(check_result *result, const char *text) {
    size_t used = strlen(result->note);
    snprintf(result->note + used, sizeof result->note - used, "%s", text);
}
