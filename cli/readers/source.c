/* From a path to its text, within the limit on a file's size. */
#include "readers/reader.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* Reads to the end, or until `limit` is passed. */
static char *read_stream(FILE *file, size_t limit, size_t *bytes) {
    enum { CHUNK = 1 << 20 };
    char *text = NULL;
    *bytes = 0;
    for (size_t chunks = 0; *bytes == chunks * CHUNK && *bytes <= limit; chunks++) {
        text = grow(text, chunks, CHUNK + 1);
        *bytes += fread(text + *bytes, 1, CHUNK, file);
    }
    text[*bytes] = '\0';
    return text;
}

static char *load_stream(reader *in, FILE *file, size_t *bytes) {
    const size_t limit = (size_t)MAX_FILE_MIB << 20;
    struct stat status;
    *bytes = fstat(fileno(file), &status) == 0 ? (size_t)status.st_size : 0;
    char *text = *bytes > limit ? NULL : read_stream(file, limit, bytes);
    if (ferror(file))
        reader_error(in, "cannot read: %s", strerror(errno));
    else if (*bytes > limit)
        reader_error(in, "the file is larger than the limit of %d MiB", MAX_FILE_MIB);
    else
        return text;
    free(text);
    return NULL;
}

char *load_source(reader *in, const char *path, size_t *bytes) {
    const bool is_stdin = strcmp(path, "-") == 0;
    in->source = is_stdin ? "<stdin>" : path;
    in->line = 0;
    FILE *file = is_stdin ? stdin : fopen(path, "rb");
    if (!file) {
        reader_error(in, "cannot open: %s", strerror(errno));
        return NULL;
    }
    char *text = load_stream(in, file, bytes);
    if (!is_stdin) fclose(file);
    return text;
}

void refuse_binary(reader *in) {
    reader_error(in, "this is not UTF-8 text (UTF-16, or a workbook?); save it as CSV in UTF-8");
}
