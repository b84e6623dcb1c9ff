/* Hands each line of a source of cases to the reader of its format. */
#include "readers/reader.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The first that recognises a line gets it. Tables come last, and the native one, whose columns others have too, last
 * of all. */
static const text_format *const formats[] = {
    &plan_log_format,       &miopen_driver_format, &miopen_test_format,     &ck_profiler_format, &cudnn_log_format,
    &onednn_verbose_format, &benchdnn_format,      &cudnn_benchmark_format, &native_format,
};

enum { FORMAT_COUNT = COUNT_OF(formats), NO_FORMAT = -1 };

void reader_error(reader *in, const char *format, ...) {
    if (++in->errors > MAX_REPORTED_ERRORS) return;
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (in->line)
        complain("%s:%" PRId64 ": %s", in->source, in->line, text);
    else
        complain("%s: %s", in->source, text);
}

void report_hidden_errors(const reader *in) {
    if (in->errors > MAX_REPORTED_ERRORS)
        complain("%zu more bad lines are not shown", in->errors - MAX_REPORTED_ERRORS);
}

bool reader_is_full(const reader *in) { return in->count > MAX_CASES; }

/* A spreadsheet may have quoted it, or moved it to the right. */
static bool is_comment(const char *line) { return line[strspn(line, " \t\",;")] == '#'; }

static int recognise(const reader *in, const char *line) {
    const bool is_remark = is_comment(line);
    for (int i = 0; i < FORMAT_COUNT; i++)
        if ((formats[i]->is_table || !is_remark) && formats[i]->recognises(in, line)) return i;
    return NO_FORMAT;
}

/* Sets is_log. Returns the format of the first line that has one. */
static int survey(reader *in, const char *text) {
    int first = NO_FORMAT;
    in->walk = (line_walk){.next = text};
    for (in->is_log = false; !in->is_log && walk_on(&in->walk);) {
        const int format = recognise(in, in->walk.line);
        if (first == NO_FORMAT) first = format;
        in->is_log = format != NO_FORMAT && !formats[format]->is_table;
    }
    free(in->walk.line);
    return first;
}

static int choose_format(reader *in, void *const *states, int table) {
    if (in->format) return table;
    for (int i = 0; i < FORMAT_COUNT; i++)
        if (states[i] && formats[i]->continues && formats[i]->continues(in, states[i], in->walk.line)) return i;
    if (in->is_log && !is_comment(in->walk.line)) join_continued_lines(&in->walk);
    const int format = recognise(in, in->walk.line);
    return format == NO_FORMAT ? table : format;
}

static void read_lines(reader *in, const char *text, int first) {
    void *states[FORMAT_COUNT] = {0};
    int table = in->is_log ? NO_FORMAT : first;
    for (in->walk = (line_walk){.next = text}; !reader_is_full(in) && walk_on(&in->walk);) {
        in->line = in->walk.number;
        const int i = choose_format(in, states, table);
        if (i == NO_FORMAT) continue;
        table = formats[i]->is_table ? i : NO_FORMAT;
        if (!states[i]) states[i] = must(calloc(1, formats[i]->state_bytes + 1));
        formats[i]->read(in, states[i], in->walk.line);
    }
    for (int i = 0; i < FORMAT_COUNT; i++) {
        if (states[i] && formats[i]->finish) formats[i]->finish(in, states[i]);
        free(states[i]);
    }
    free(in->walk.line);
}

static void refuse_unknown_format(reader *in) {
    message names = {""};
    for (int i = 0; i < FORMAT_COUNT; i++) append(&names, "%s%s", i ? "; " : "", formats[i]->name);
    reader_error(in, "no line is a convolution in a known format: %s", names.text);
}

/* NULs would end the text early. They become the control character that stands for a bad one. */
static bool replace_nuls(char *text, size_t bytes) {
    const bool has_nul = strlen(text) < bytes;
    for (size_t i = 0; has_nul && i < bytes; i++)
        if (!text[i]) text[i] = '\x1a';
    return has_nul;
}

static void read_text(reader *in, char *text, size_t bytes) {
    const bool has_nul = replace_nuls(text, bytes);
    int format = in->format ? NO_FORMAT : survey(in, text);
    for (int i = 0; i < FORMAT_COUNT; i++)
        if (formats[i] == in->format && !has_nul) format = i;
    if (format != NO_FORMAT)
        read_lines(in, text, format);
    else if (has_nul)
        refuse_binary(in);
    else
        refuse_unknown_format(in);
}

/* False if the argument is neither a command nor a case, and so must be a file's name. */
static bool read_argument(reader *in, const char *argument) {
    const int format = survey(in, argument);
    if (in->is_log) {
        in->source = "<argument>";
        read_lines(in, argument, format);
        return true;
    }
    if (!strchr(argument, '=')) return false;
    char *copy = must(strdup(argument));
    case_fields fields = {0};
    message why;
    if (split_inline(copy, &fields, &why))
        add_case(in, &fields, KEEP_REPEATS);
    else
        reader_error(in, "%s", why.text);
    free(copy);
    return true;
}

void read_source(reader *in, const char *argument) {
    in->source = argument;
    in->line = 0;
    if (!in->format && access(argument, F_OK) != 0 && read_argument(in, argument)) return;
    size_t bytes;
    char *text = load_source(in, argument, &bytes);
    if (text) read_text(in, text, bytes);
    free(text);
}
