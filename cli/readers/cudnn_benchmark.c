/* cudnn-benchmark's case file: rows of 17 whole numbers, or of the first 13 as in its fork. Width precedes height. */
#include "readers/cudnn_benchmark.h"

#include "csv.h"
#include "readers/reader.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>
#include <strings.h>

enum { HEIGHT, WIDTH };
enum { FIRST_OUTPUT = 11, FIRST_ECHOED = 13 }; /* the fields before these make the shape */
enum { LEAST_NUMBERS_IN_A_CASE = 5 };          /* with fewer, a line above the cases is a title */
enum { MAX_RECOGNISED_BYTES = 512 };

static const struct {
    const char *name;
    column source;
    int axis;
} layout[BENCHMARK_FIELDS] = {
    {"W", COLUMN_INPUT, WIDTH},
    {"H", COLUMN_INPUT, HEIGHT},
    {"C", COLUMN_C, 0},
    {"N", COLUMN_N, 0},
    {"K", COLUMN_K, 0},
    {"S", COLUMN_FILTER, WIDTH},
    {"R", COLUMN_FILTER, HEIGHT},
    {"pad_w", COLUMN_PAD, WIDTH},
    {"pad_h", COLUMN_PAD, HEIGHT},
    {"stride_w", COLUMN_STRIDE, WIDTH},
    {"stride_h", COLUMN_STRIDE, HEIGHT},
    {.name = "out_w", .axis = WIDTH},
    {.name = "out_h", .axis = HEIGHT},
    {.name = "input_stride_w"},
    {.name = "input_stride_h"},
    {.name = "filter_stride_w"},
    {.name = "filter_stride_h"},
};

const char *benchmark_field_name(int field) { return layout[field].name; }

int64_t benchmark_field(const conv_case *item, int field) {
    cvk_problem shape = item->shape;
    if (field < FIRST_OUTPUT) return shape_values(&shape, layout[field].source)[layout[field].axis];
    if (field >= FIRST_ECHOED) return item->echoed[field - FIRST_ECHOED];
    int64_t output[3] = {0};
    cvk_output_shape(&shape, output);
    return output[layout[field].axis];
}

typedef struct {
    int count, numbers; /* of all the words, although only the first are kept */
    const char *words[BENCHMARK_FIELDS + 1];
} row;

static bool is_number(const char *word) { return isdigit((unsigned char)word[*word == '-' || *word == '+']); }

/* Splits in place. Beside tabs or semicolons a comma belongs to its number, which is then refused. */
static row split_row(char *line) {
    const char *gaps = strpbrk(line, "\t;") ? " \t;\"" : " ,\"";
    row found = {0};
    char *rest;
    for (char *word = strtok_r(line, gaps, &rest); word; word = strtok_r(NULL, gaps, &rest)) {
        word = trim(word);
        if (!*word) continue;
        if (found.count < COUNT_OF(found.words)) found.words[found.count] = word;
        found.count++;
        found.numbers += is_number(word);
    }
    return found;
}

/* The original's header has S(filter_W) for S. */
static bool names_field(const char *word, int field) {
    const size_t length = strcspn(word, "(");
    return length == strlen(layout[field].name) && strncasecmp(word, layout[field].name, length) == 0;
}

static bool is_header(const row *line) {
    int known = 0;
    for (int i = 0; i < line->count && i < COUNT_OF(line->words); i++)
        for (int field = 0; field < BENCHMARK_FIELDS; field++) known += names_field(line->words[i], field);
    return known >= FIRST_ECHOED && !line->numbers;
}

/* Fields go by position, so a header in another order means that the rows would be misread. */
static bool check_header(reader *in, const row *header) {
    for (int field = 0; field < FIRST_ECHOED && field < header->count; field++) {
        if (names_field(header->words[field], field)) continue;
        reader_error(in, "column %d is '%.60s', but must be %s", field + 1, header->words[field], layout[field].name);
        return false;
    }
    return true;
}

/* Text after the last number is a remark. */
static bool parse_values(const row *line, int64_t values[BENCHMARK_FIELDS], message *why) {
    const bool is_long =
        line->count > FIRST_ECHOED && (is_number(line->words[FIRST_ECHOED]) || line->numbers >= BENCHMARK_FIELDS - 1);
    const int count = is_long ? BENCHMARK_FIELDS : FIRST_ECHOED;
    for (int field = 0; field < count && field < line->count; field++) {
        const char *name = layout[field].name;
        const int64_t least = layout[field].source == COLUMN_PAD ? 0 : 1;
        if (!parse_whole_number(line->words[field], name, &values[field], why)) return false;
        if (field < FIRST_OUTPUT && values[field] < least)
            return refuse(why, "%s is %" PRId64 ", but must be at least %" PRId64, name, values[field], least);
    }
    if (line->count < count)
        return refuse(why, "%s is missing: the row has %d fields, not %d or %d", layout[line->count].name, line->count,
                      FIRST_ECHOED, BENCHMARK_FIELDS);
    if (line->count > count && is_number(line->words[count]))
        return refuse(why, "the row has more than %d numbers", count);
    return true;
}

static bool parse_row(const row *line, conv_case *item, message *why) {
    int64_t values[BENCHMARK_FIELDS] = {[FIRST_ECHOED] = 1, 1, 1, 1};
    if (!parse_values(line, values, why)) return false;
    *item = new_case(2);
    for (int field = 0; field < FIRST_OUTPUT; field++)
        shape_values(&item->shape, layout[field].source)[layout[field].axis] = values[field];
    memcpy(item->shape.pad_end, item->shape.pad_begin, sizeof item->shape.pad_end);
    memcpy(item->echoed, values + FIRST_ECHOED, sizeof item->echoed);
    for (int field = FIRST_OUTPUT; field < FIRST_ECHOED; field++) {
        const int64_t size = benchmark_field(item, field); /* 0 for a shape that import_case will refuse */
        if (size && size != values[field])
            return refuse(why, "%s is %" PRId64 ", but the input, filter, padding and stride give %" PRId64,
                          layout[field].name, values[field], size);
    }
    return true;
}

/* Not if the # starts a spreadsheet's error, such as #REF!, in the first cell of a case. */
static bool is_comment(const row *line) {
    const char *first = line->words[0];
    return *first == '#' && !(isupper((unsigned char)first[1]) && line->numbers >= FIRST_ECHOED - 1);
}

/* Numbers in a log are a case only if they make a good one. A header counts even as a comment. */
static bool recognises(const reader *in, const char *text) {
    char copy[MAX_RECOGNISED_BYTES];
    text += strspn(text, " \t\"/");
    if (!is_number(text) && toupper((unsigned char)*text) != 'W' && toupper((unsigned char)*text) != 'H') return false;
    *(char *)mempcpy(copy, text, strnlen(text, sizeof copy - 1)) = '\0';
    const row line = split_row(copy);
    if (is_header(&line)) return true;
    if (line.numbers < FIRST_ECHOED - 1) return false;
    conv_case item;
    message why;
    if (parse_row(&line, &item, &why) && benchmark_field(&item, FIRST_OUTPUT)) return true;
    return !in->is_log && line.numbers <= BENCHMARK_FIELDS + 1;
}

typedef struct {
    bool is_past_title;
    bool is_refused; /* by the header, so that the rows would be misread */
} progress;

static void read_row(reader *in, void *state, char *text) {
    progress *file = state;
    if (in->walk.length > CSV_MAX_BYTES && !in->is_log) {
        reader_error(in, "the line is longer than the limit of %d bytes", CSV_MAX_BYTES);
        return;
    }
    char *comment = strstr(text, "//");
    if (comment) *comment = '\0';
    const bool is_switched_off = *text && strchr("\t,;", *text); /* an empty first cell, as in the original */
    const row line = split_row(text);
    if (is_switched_off && line.numbers >= FIRST_ECHOED - 1)
        complain("%s:%" PRId64 ": note: skipping a row whose first field is empty", in->source, in->line);
    if (is_switched_off || !line.count || is_comment(&line)) return;
    if (is_header(&line)) {
        file->is_refused = !check_header(in, &line);
        return;
    }
    if (in->is_log && (line.numbers < LEAST_NUMBERS_IN_A_CASE || line.numbers < line.count - 1)) return;
    file->is_past_title |= line.numbers >= LEAST_NUMBERS_IN_A_CASE || line.numbers == line.count;
    if (!file->is_past_title || file->is_refused) return;
    conv_case item;
    message why;
    if (parse_row(&line, &item, &why))
        import_case(in, &item);
    else
        reader_error(in, "%s", why.text);
}

const text_format cudnn_benchmark_format = {
    .name = "a cudnn-benchmark case file",
    .recognises = recognises,
    .read = read_row,
    .state_bytes = sizeof(progress),
    .is_table = true,
};
