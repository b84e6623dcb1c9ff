#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "module.h"

static _Thread_local char message[PEER_MESSAGE_BYTES];

const char *peer_last_error(void) { return message; }

void peer_set_error(const char *format, ...) {
    char text[PEER_MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    for (char *end = text; (end = strchr(end, '\n'));) *end = ' '; /* a peer's own text may have several lines */
    memcpy(message, text, strlen(text) + 1);
}
