#include "core/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void cvk_append(cvk_text *to, const char *format, ...) {
    const size_t length = strlen(to->text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(to->text + length, sizeof to->text - length, format, arguments);
    va_end(arguments);
}
