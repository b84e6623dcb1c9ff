/* cuDNN's API log, gathered into records for the readers of its two APIs:
 *
 *     I! CuDNN (v91900 56) function cudnnConvolutionForward() called:
 *     i!     xDesc: type=cudnnTensorDescriptor_t:
 *     i!         dimA: type=int; val=[32,64,56,40];
 *     i! Time: ...
 *
 * A process writes each record at once, but a launcher may mix the lines of several, each behind its own prefix. */
#include "readers/cudnn_record.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_OPEN_RECORDS = 1024, MAX_FIELDS = 4096 };

static const char heading[] = "I! CuDNN (v", mark[] = "i! ";

typedef struct {
    uint64_t writer;
    int64_t line;
    cudnn_field *fields;
    size_t count;
} open_record;

typedef struct {
    int count;
    open_record records[MAX_OPEN_RECORDS]; /* oldest first */
} open_records;

/* The bytes of a date or time such as 2026-01-31T08:00:00.25; 0 for any other number. */
static size_t timestamp_bytes(const char *text) {
    size_t bytes = strspn(text, "0123456789");
    if (!bytes || !text[bytes] || !strchr(":.", text[bytes]) || !isdigit((unsigned char)text[bytes + 1])) return 0;
    return bytes + strspn(text + bytes, "0123456789:.,");
}

/* A hash of a line's prefix, without the time that differs from line to line. */
static uint64_t writer_of(const char *prefix, const char *end) {
    uint64_t hash = 0;
    while (prefix < end) {
        const size_t skipped = timestamp_bytes(prefix);
        const char *next = prefix + (skipped                           ? skipped
                                     : isdigit((unsigned char)*prefix) ? strspn(prefix, "0123456789")
                                                                       : 1);
        for (; !skipped && prefix < next; prefix++)
            if (!isblank((unsigned char)*prefix)) hash = (hash ^ (unsigned char)*prefix) * 0x100000001b3;
        prefix = next;
    }
    return hash;
}

static open_record *find_record(open_records *open, uint64_t writer) {
    for (int i = 0; i < open->count; i++)
        if (open->records[i].writer == writer) return &open->records[i];
    return NULL;
}

static cudnn_field *add_field(open_record *record, int indent) {
    record->fields = grow(record->fields, record->count, sizeof *record->fields);
    record->fields[record->count] = (cudnn_field){.indent = indent};
    return &record->fields[record->count++];
}

static void close_record(reader *in, open_records *open, open_record *record, bool is_whole) {
    const bool is_too_long = record->count == MAX_FIELDS;
    add_field(record, 0);
    const cudnn_record call = {record->fields, is_whole};
    const char *function = call.fields->name;
    const int64_t line = in->line;
    message why;
    in->line = record->line;
    if (is_too_long)
        reader_error(in, "%s: the record is longer than the limit of %d lines", function, MAX_FIELDS - 1);
    else if (!(is_graph_execution(function) ? read_graph_execution : read_legacy_call)(in, &call, &why))
        reader_error(in, "%s: %s%s", function, is_whole ? "" : "the record is cut off: ", why.text);
    in->line = line;
    free(record->fields);
    open->count--;
    memmove(record, record + 1, (size_t)(open->records + open->count - record) * sizeof *record);
}

/* Copies what lies between `start` and the first of `ends`, if the text has both and there is room. */
static void copy_between(const char *text, const char *start, const char *ends, char *to, size_t room) {
    text = strstr(text, start);
    if (!text) return;
    text += strlen(start);
    const size_t bytes = strcspn(text, ends);
    if (text[bytes] && bytes < room) memcpy(to, text, bytes);
}

static void take_heading(reader *in, open_records *open, uint64_t writer, const char *text) {
    open_record *earlier = find_record(open, writer);
    if (earlier) close_record(in, open, earlier, false);
    cudnn_field call = {0};
    copy_between(text, " function ", "(", call.name, sizeof call.name);
    if (!is_legacy_convolution(call.name) && !is_graph_execution(call.name)) return;
    if (open->count == MAX_OPEN_RECORDS) close_record(in, open, open->records, false);
    open_record *record = &open->records[open->count++];
    *record = (open_record){.writer = writer, .line = in->line};
    *add_field(record, 0) = call;
}

static void take_field(reader *in, open_records *open, open_record *record, const char *text) {
    enum { MAX_INDENT = 1000 };
    const size_t indent = strspn(text, " \t");
    text += indent;
    if (!strncmp(text, "Time:", strlen("Time:")) || !strncmp(text, "Process=", strlen("Process="))) {
        close_record(in, open, record, true);
        return;
    }
    cudnn_field *field = add_field(record, 1 + (indent < MAX_INDENT ? (int)indent : MAX_INDENT));
    copy_between(text, "", ":", field->name, sizeof field->name);
    copy_between(text, " type=", ";:", field->type, sizeof field->type);
    copy_between(text, " val=", ";", field->value, sizeof field->value);
    if (record->count == MAX_FIELDS) close_record(in, open, record, false);
}

static bool recognises(const reader *in, const char *line) {
    (void)in;
    return strstr(line, heading) != NULL;
}

static bool continues(const reader *in, void *state, const char *line) {
    (void)in, (void)state;
    return strstr(line, mark) != NULL;
}

static void read_line(reader *in, void *state, char *line) {
    open_records *open = state;
    const char *start = strstr(line, heading), *field = strstr(line, mark);
    /* A heading follows a field on its line if that field's writer was cut short. */
    const char *prefix_end = field && (!start || field < start) ? field : start;
    if (!prefix_end || (!start && !open->count)) return;
    const uint64_t writer = writer_of(line, prefix_end);
    open_record *record = start ? NULL : find_record(open, writer);
    if (start) take_heading(in, open, writer, start);
    if (record) take_field(in, open, record, field + strlen(mark));
}

static void finish(reader *in, void *state) {
    open_records *open = state;
    while (open->count) close_record(in, open, open->records, false);
}

const text_format cudnn_log_format = {.name = "cuDNN API log",
                                      .recognises = recognises,
                                      .read = read_line,
                                      .state_bytes = sizeof(open_records),
                                      .continues = continues,
                                      .finish = finish};
