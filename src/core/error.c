#include "core/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static _Thread_local char last_error[CVK_MESSAGE_BYTES];

const char *cvk_last_error(void) { return last_error; }

void cvk_set_error(const char *format, ...) {
    char message[CVK_MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    memcpy(last_error, message, strlen(message) + 1);
}
