/* The native case file, as people and spreadsheets leave it. A results file reads as one too. */
#include "readers/reader.h"

#include "csv.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { MAX_TITLE_LINES = 100 };

static const char separators[] = ",;\t";

typedef struct {
    char separator;             /* 0 until a header is found */
    int position[COLUMN_COUNT]; /* -1 if the column is absent */
    int width, named_width;     /* with and without the unnamed columns at the end */
    int first_named;
    bool is_results;
} header;

typedef struct {
    reader *in;
    header header;
    csv_record record;
    int64_t stray_line; /* the first that looked like a case before there was a header */
    int title_lines;
    bool stopped;
} parser;

static bool is_known_column(const char *field) { return find_column(field) != COLUMN_COUNT; }
static bool is_number(const char *field) { return isdigit((unsigned char)*field); }
static bool is_filled(const char *field) { return *field; }
static bool is_results_column(const char *field) { return !strcmp(field, "library") || !strcmp(field, "recipe"); }

static int count_fields(const csv_record *record, bool (*test)(const char *field)) {
    int count = 0;
    for (int i = 0; i < record->count; i++) count += test(record->fields[i]);
    return count;
}

/* The separator with which at least `least` fields pass the test, leaving the record split by it; else 0. */
static char split_to_find(const char *text, csv_record *record, bool (*test)(const char *field), int least) {
    message why;
    for (const char *separator = separators; *separator; separator++)
        if (csv_split(text, *separator, record, &why) && count_fields(record, test) >= least) return *separator;
    return 0;
}

/* Passing over `padding` or `stride_h` would quietly run another convolution than the one that was meant. */
static bool check_unknown_column(const header *columns, const char *name, message *why) {
    static const column optional[] = {COLUMN_GROUPS, COLUMN_STRIDE, COLUMN_PAD, COLUMN_DILATION};
    for (int i = 0; i < COUNT_OF(optional); i++) {
        const char *meant = column_name(optional[i]);
        if (columns->position[optional[i]] < 0 && strncasecmp(name, meant, strnlen(meant, 4)) == 0)
            return refuse(why, "unknown column '%.60s'; did you mean '%s'?", name, meant);
    }
    return true;
}

static bool parse_header(const csv_record *record, header *columns, message *ignored, message *why) {
    memset(columns->position, -1, sizeof columns->position);
    columns->width = record->count;
    columns->is_results = count_fields(record, is_results_column) == 2;
    for (int i = 0; i < record->count; i++) {
        column which = find_column(record->fields[i]);
        if (!columns->named_width) columns->first_named = i;
        if (*record->fields[i]) columns->named_width = i + 1;
        if (which == COLUMN_COUNT) continue;
        if (columns->position[which] >= 0) return refuse(why, "the header has column %s twice", column_name(which));
        columns->position[which] = i;
    }
    for (column which = 0; which < COLUMN_COUNT; which++)
        if (column_is_required(which) && columns->position[which] < 0)
            return refuse(why, "the header lacks column %s; n, c, k, input and filter are required",
                          column_name(which));
    for (int i = 0; i < record->count; i++) {
        const char *name = record->fields[i];
        if (!*name || is_known_column(name) || columns->is_results) continue;
        if (!check_unknown_column(columns, name, why)) return false;
        append(ignored, " '%.60s'", name);
    }
    return true;
}

static void take_header(parser *p, char separator) {
    message ignored = {""}, why;
    p->header = (header){.separator = separator};
    p->stopped = !parse_header(&p->record, &p->header, &ignored, &why);
    if (p->stopped)
        reader_error(p->in, "%s", why.text);
    else if (*ignored.text)
        complain("%s:%" PRId64 ": note: ignoring columns%s", p->in->source, p->in->line, ignored.text);
}

/* A results file has several rows for each case, one after another. */
static void drop_repeat(reader *in) {
    if (in->count < 2) return;
    const conv_case *last = &in->cases[in->count - 1];
    for (column which = 0; which < COLUMN_COUNT; which++)
        if (strcmp(case_field(last, which).text, case_field(last - 1, which).text) != 0) return;
    in->count--;
}

static void take_row(parser *p) {
    const csv_record *record = &p->record;
    int found = record->count;
    while (found > p->header.width && !*record->fields[found - 1]) found--;
    bool fits = found >= p->header.named_width && found <= p->header.width;
    if (*record->fields[0] == '#') { /* a spreadsheet quotes comments like any other text */
        if (fits && count_fields(record, is_number) >= 5)
            reader_error(p->in, "a quoted # could start a comment or a name; drop the quotes, or write '# for a name");
        return;
    }
    if (!fits) {
        reader_error(p->in, "%d fields expected, %d found", p->header.named_width, found);
        return;
    }
    case_fields fields = {0};
    for (column which = 0; which < COLUMN_COUNT; which++)
        if (p->header.position[which] >= 0) fields.text[which] = record->fields[p->header.position[which]];
    if (add_case(p->in, &fields) && p->header.is_results) drop_repeat(p->in);
}

/* A # after the first named column is data, such as a spreadsheet's #REF!. */
static bool is_blank_or_comment(const header *columns, const char *line) {
    int empty_fields = 0;
    for (; *line == ' ' || (*line && strchr(separators, *line)); line++) empty_fields += *line == columns->separator;
    return strchr("\r\n", *line) || (*line == '#' && empty_fields <= columns->first_named);
}

/* Returns where the next record starts. A header may come again, where files were joined. */
static const char *take_record(parser *p, const char *text) {
    message why;
    if (is_blank_or_comment(&p->header, text)) return next_line(text);
    char separator = split_to_find(text, &p->record, is_known_column, 3);
    if (separator && *p->record.fields[0] != '#') {
        take_header(p, separator);
        return csv_split(text, separator, &p->record, &why);
    }
    if (!p->header.separator) { /* a title */
        if (!p->stray_line && split_to_find(text, &p->record, is_number, 5) && *p->record.fields[0] != '#')
            p->stray_line = p->in->line;
        return ++p->title_lines > MAX_TITLE_LINES ? strchr(text, '\0') : next_line(text);
    }
    const char *next = csv_split(text, p->header.separator, &p->record, &why);
    if (!next)
        reader_error(p->in, "%s", why.text);
    else if (count_fields(&p->record, is_filled))
        take_row(p);
    return next ? next : next_line(text);
}

void read_native(reader *in, const char *text) {
    parser *p = must(calloc(1, sizeof *p));
    p->in = in;
    for (in->line = 1; *text && !p->stopped && !reader_is_full(in);) {
        text = skip_byte_order_mark(text);
        p->stopped = !line_fits(in, text);
        if (p->stopped) break;
        for (const char *next = take_record(p, text); text < next; text = next_line(text)) in->line++;
    }
    in->line = p->stray_line;
    if (!p->header.separator && !p->stopped)
        reader_error(
            in, "no header: a case file needs column names such as n,c,k,input,filter, under at most %d lines of title",
            MAX_TITLE_LINES);
    else if (p->stray_line)
        reader_error(in, "this looks like a case, but it is above the header");
    free(p);
}
