/* The native case file, as people and spreadsheets leave it. A results file reads as one too. */
#include "readers/reader.h"

#include "csv.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>
#include <strings.h>

enum { REQUIRED_COLUMNS = 5, LEAST_KNOWN_COLUMNS = 3, LEAST_NUMBERS_IN_A_CASE = 5, LEAST_NUMBERS_IN_A_BAD_ROW = 3 };

static const char separators[] = ",;\t";

typedef struct {
    char separator;           /* 0 until a header is found */
    int position[COLUMN_END]; /* -1 if the column is absent */
    int width, named_width;   /* with and without the unnamed columns at the end */
    int first_named;
    bool is_results;
    bool is_refused; /* its rows would be misread */
} header;

typedef struct {
    reader *in;
    header header;
    csv_record record;
    int64_t stray_line; /* the first that looked like a case before there was a header */
} parser;

static bool is_known_column(const char *field) { return find_column(field) != COLUMN_END; }
static bool is_number(const char *field) { return isdigit((unsigned char)*field); }
static bool is_results_column(const char *field) { return is_among(field, "library recipe"); }

static int count_fields(const csv_record *record, bool (*test)(const char *field)) {
    int count = 0;
    for (int i = 0; i < record->count; i++) count += test(record->fields[i]);
    return count;
}

/* Without the empty fields at the end. */
static int count_filled(const csv_record *record) {
    int count = record->count;
    while (count && !*record->fields[count - 1]) count--;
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
        if (which == COLUMN_END) continue;
        if (columns->position[which] >= 0) return refuse(why, "the header has column %s twice", column_name(which));
        columns->position[which] = i;
    }
    for (column which = 0; which < COLUMN_END; which++)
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
    p->header.is_refused = !parse_header(&p->record, &p->header, &ignored, &why);
    if (p->header.is_refused)
        reader_error(p->in, "%s", why.text);
    else if (*ignored.text)
        complain("%s:%" PRId64 ": note: ignoring columns%s", p->in->source, p->in->line, ignored.text);
}

static void take_row(parser *p) {
    const csv_record *record = &p->record;
    const bool is_short = record->count < p->header.named_width;
    const int found = is_short ? record->count : count_filled(record);
    const bool fits = !is_short && found <= p->header.width;
    if (*record->fields[0] == '#') { /* a spreadsheet quotes comments like any other text */
        if (fits && count_fields(record, is_number) >= LEAST_NUMBERS_IN_A_CASE)
            reader_error(p->in, "a quoted # could start a comment or a name; drop the quotes, or write '# for a name");
        return;
    }
    if (!fits) {
        reader_error(p->in, "%d fields expected, %d found", p->header.named_width, found);
        return;
    }
    case_fields fields = {0};
    for (column which = 0; which < COLUMN_END; which++)
        if (p->header.position[which] >= 0) fields.text[which] = record->fields[p->header.position[which]];
    /* A results file has several rows for each case. */
    add_case(p->in, &fields, p->header.is_results ? FOLD_NAMESAKES : KEEP_REPEATS);
}

/* A # after the first named column is data, such as a spreadsheet's #REF!. */
static bool is_blank_or_comment(const header *columns, const char *line) {
    int empty_fields = 0;
    for (; *line == ' ' || (*line && strchr(separators, *line)); line++) empty_fields += *line == columns->separator;
    return strchr("\r\n", *line) || (*line == '#' && empty_fields <= columns->first_named);
}

/* The separator of the header that this line is, leaving the record split by it; else 0. A log may print tables of its
 * own, so there a header has to be nearly right. */
static char split_header(const reader *in, csv_record *record) {
    const int least = in->is_log ? REQUIRED_COLUMNS : LEAST_KNOWN_COLUMNS;
    const char separator = split_to_find(in->walk.start, record, is_known_column, least);
    return (char)(separator && *record->fields[0] != '#' ? separator : 0);
}

static bool recognises(const reader *in, const char *line) {
    static csv_record record;
    return strpbrk(line, separators) && split_header(in, &record);
}

/* Whether the text is at all like a row. Leaves the record split. */
static bool has_numbers(parser *p, const char *text) {
    message why;
    return p->header.separator && csv_split(text, p->header.separator, &p->record, &why) &&
           count_fields(&p->record, is_number) >= LEAST_NUMBERS_IN_A_BAD_ROW;
}

/* A row stays a row even if its name or a remark is another format's line. */
static bool continues(const reader *in, void *state, const char *line) {
    parser *p = state;
    (void)line;
    return has_numbers(p, in->walk.start) && p->record.count >= p->header.named_width &&
           count_filled(&p->record) <= p->header.width;
}

static void take_title(parser *p, const char *text) {
    if (!p->stray_line && split_to_find(text, &p->record, is_number, LEAST_NUMBERS_IN_A_CASE) &&
        *p->record.fields[0] != '#')
        p->stray_line = p->in->line;
}

/* Quoted fields may carry a record over several lines. A header may come again, where files were joined. */
static void read_record(reader *in, void *state, char *line) {
    parser *p = state;
    message why;
    const char *text = in->walk.start;
    p->in = in;
    if (is_blank_or_comment(&p->header, line)) return;
    const char separator = split_header(in, &p->record);
    if (!separator && !p->header.separator) {
        take_title(p, text);
        return;
    }
    if (!separator && (p->header.is_refused || (in->is_log && !has_numbers(p, text)))) return;
    const char *next = csv_split(text, (char)(separator ? separator : p->header.separator), &p->record, &why);
    if (!next)
        reader_error(in, "%s", why.text);
    else if (separator)
        take_header(p, separator);
    else if (count_filled(&p->record))
        take_row(p);
    while (next && in->walk.next < next) walk_on(&in->walk);
}

static void finish(reader *in, void *state) {
    in->line = ((const parser *)state)->stray_line;
    if (in->line) reader_error(in, "this looks like a case, but it is above the header");
}

const text_format native_format = {
    .name = "a case file, with a header such as n,c,k,input,filter",
    .recognises = recognises,
    .read = read_record,
    .state_bytes = sizeof(parser),
    .continues = continues,
    .finish = finish,
    .is_table = true,
};
