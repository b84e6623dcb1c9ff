/* Opens a source of cases and hands it to the reader of its format. */
#include "readers/reader.h"

#include "csv.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void reader_error(reader *in, const char *format, ...) {
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (in->line)
        complain("%s:%" PRId64 ": %s", in->source, in->line, text);
    else
        complain("%s: %s", in->source, text);
    in->errors++;
}

bool reader_is_full(const reader *in) { return in->count + in->errors > MAX_CASES; }

const char *skip_byte_order_mark(const char *text) { return strncmp(text, "\xef\xbb\xbf", 3) == 0 ? text + 3 : text; }

bool line_fits(reader *in, const char *text) {
    if (strcspn(text, "\r\n") <= CSV_MAX_BYTES) return true;
    reader_error(in, "the line is longer than the limit of %d bytes", CSV_MAX_BYTES);
    return false;
}

static void read_stream(reader *in, FILE *file) {
    const size_t limit = (size_t)MAX_FILE_MIB << 20;
    char *text = must(malloc(limit + 1)); /* only the pages that are filled cost memory */
    size_t bytes = fread(text, 1, limit + 1, file);
    if (ferror(file)) {
        reader_error(in, "cannot read: %s", strerror(errno));
    } else if (bytes > limit) {
        reader_error(in, "the file is larger than the limit of %d MiB", MAX_FILE_MIB);
    } else if (memchr(text, '\0', bytes)) {
        reader_error(in, "this is not UTF-8 text (UTF-16, or a workbook?); save it as CSV in UTF-8");
    } else {
        text[bytes] = '\0';
        (in->format ? in->format : read_native)(in, text);
    }
    free(text);
}

void read_source(reader *in, const char *argument) {
    bool is_stdin = strcmp(argument, "-") == 0;
    in->source = is_stdin ? "<stdin>" : argument;
    in->line = 0;
    if (!in->format && strchr(argument, '=') && access(argument, F_OK) != 0) {
        read_inline(in, argument);
        return;
    }
    FILE *file = is_stdin ? stdin : fopen(argument, "rb");
    if (!file) {
        reader_error(in, "cannot open: %s", strerror(errno));
        return;
    }
    read_stream(in, file);
    if (!is_stdin) fclose(file);
}
