/* cudnn-benchmark's case file: rows of 17 whole numbers, or of the first 13 as in its fork. Width precedes height. */
#include "readers/cudnn_benchmark.h"

#include "csv.h"
#include "readers/reader.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { HEIGHT, WIDTH };
enum { FIRST_OUTPUT = 11, FIRST_ECHOED = 13 }; /* the fields before these make the shape */
enum { LEAST_NUMBERS_IN_A_CASE = 5 };          /* with fewer, a line above the cases is a title */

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

static conv_case *add_shape(reader *in, const int64_t *values) {
    message texts[COLUMN_ASPECTS] = {{""}};
    case_fields fields = {0};
    for (int field = FIRST_OUTPUT - 1; field >= 0; field--) { /* backwards, since our columns put height first */
        message *text = &texts[layout[field].source];
        append(text, "%s%" PRId64, *text->text ? "x" : "", values[field]);
        fields.text[layout[field].source] = text->text;
    }
    return add_case(in, &fields);
}

static void take_case(reader *in, const row *line) {
    int64_t values[BENCHMARK_FIELDS] = {[FIRST_ECHOED] = 1, 1, 1, 1};
    message why;
    if (!parse_values(line, values, &why)) {
        reader_error(in, "%s", why.text);
        return;
    }
    conv_case *item = add_shape(in, values);
    if (!item) return;
    memcpy(item->echoed, values + FIRST_ECHOED, sizeof item->echoed);
    for (int field = FIRST_OUTPUT; field < FIRST_ECHOED; field++) {
        if (values[field] == benchmark_field(item, field)) continue;
        reader_error(in, "%s is %" PRId64 ", but the input, filter, padding and stride give %" PRId64,
                     layout[field].name, values[field], benchmark_field(item, field));
        in->count--;
        return;
    }
}

/* Not if the # starts a spreadsheet's error, such as #REF!, in the first cell of a case. */
static bool is_comment(const row *line) {
    const char *first = line->words[0];
    return *first == '#' && !(isupper((unsigned char)first[1]) && line->numbers >= FIRST_ECHOED - 1);
}

/* False if the lines after it cannot be read. */
static bool take_line(reader *in, char *text, bool *is_past_title) {
    char *comment = strstr(text, "//");
    if (comment) *comment = '\0';
    const bool is_switched_off = *text && strchr("\t,;", *text); /* an empty first cell, as in the original */
    const row line = split_row(text);
    if (is_switched_off && line.numbers >= FIRST_ECHOED - 1)
        complain("%s:%" PRId64 ": note: skipping a row whose first field is empty", in->source, in->line);
    if (is_switched_off || !line.count || is_comment(&line)) return true;
    if (is_header(&line)) return check_header(in, &line);
    *is_past_title |= line.numbers >= LEAST_NUMBERS_IN_A_CASE || line.numbers == line.count;
    if (*is_past_title) take_case(in, &line);
    return true;
}

void read_cudnn_benchmark(reader *in, const char *text) {
    bool is_past_title = false, goes_on = true;
    for (in->line = 1; goes_on && *text && !reader_is_full(in) && line_fits(in, text); in->line++) {
        text = skip_byte_order_mark(text);
        char *line = must(strndup(text, strcspn(text, "\r\n")));
        goes_on = take_line(in, line, &is_past_title);
        free(line);
        text = next_line(text);
    }
}
