/* The lines of a results file, as spreadsheets, `cat` and killed runs leave them. */
#include "compare/rows.h"

#include "csv.h"
#include "run/results.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { ALL_COLUMNS = COLUMN_END + FIELD_COUNT, NOTE_COLUMN = COLUMN_END + FIELD_NOTE };

static const char separators[] = ",;\t", format_line[] = "# format: " RESULTS_FORMAT;

typedef struct {
    reader *in;
    result_set *set;
    csv_record record;
    char separator; /* 0 until a header is found */
    char decimal_mark;
    int position[ALL_COLUMNS]; /* the case's columns and then the fields; -1 if absent */
    int least_width, width;
    bool stopped;
} parser;

static const char *any_column_name(int which) {
    return which < COLUMN_END ? column_name((column)which) : field_name((result_field)(which - COLUMN_END));
}

/* ALL_COLUMNS if there is none. */
static int find_any_column(const char *name) {
    message joined = {""};
    append(&joined, "%s", name);
    for (char *gap = joined.text; (gap = strpbrk(gap, " -"));) *gap = '_';
    for (result_field which = 0; which < FIELD_COUNT; which++)
        if (strcasecmp(joined.text, field_name(which)) == 0) return COLUMN_END + (int)which;
    return find_column(name) < COLUMN_END ? (int)find_column(name) : ALL_COLUMNS;
}

/* The separator if the line is a header, leaving the record split by it; else 0. */
static char split_header(parser *p, const char *line) {
    message why;
    if (!strcasestr(line, "filter") || !strcasestr(line, "input")) return 0; /* spares most rows the search */
    for (const char *separator = separators; *separator; separator++) {
        if (!csv_split(line, *separator, &p->record, &why)) continue;
        int known = 0;
        for (int i = 0; i < p->record.count; i++) known += find_any_column(p->record.fields[i]) < ALL_COLUMNS;
        if (known >= 5) return *separator;
    }
    return 0;
}

/* Without any other, rows that differ would match, or times would pass unseen. */
static bool is_optional(int which) { return which == COLUMN_NAME || which > COLUMN_END + FIELD_SPREAD; }

static bool parse_header(parser *p, message *why) {
    memset(p->position, -1, sizeof p->position);
    p->width = p->record.count;
    p->least_width = 0;
    for (int i = 0; i < p->record.count; i++) {
        const int which = find_any_column(p->record.fields[i]);
        if (*p->record.fields[i] && which != NOTE_COLUMN) p->least_width = i + 1; /* an empty last cell may be gone */
        if (which == ALL_COLUMNS) continue;
        if (p->position[which] >= 0) return refuse(why, "the header has column %s twice", any_column_name(which));
        p->position[which] = i;
    }
    for (int which = 0; which < ALL_COLUMNS; which++)
        if (p->position[which] < 0 && !is_optional(which))
            return refuse(why, "the header lacks column %s; is this a results file, from bench -o or verify -o?",
                          any_column_name(which));
    return true;
}

static void take_header(parser *p, char separator) {
    message why;
    p->separator = separator;
    p->decimal_mark = 0;
    p->set->runs++;
    p->stopped = !parse_header(p, &why);
    if (p->stopped) reader_error(p->in, "%s", why.text);
}

/* The value of `# key: value`, without the quotes and separators that a spreadsheet adds; else empty. */
static message comment_value(const char *comment, const char *key) {
    message value = {""};
    comment += strspn(comment, "# ");
    if (strncasecmp(comment, key, strlen(key)) != 0 || comment[strlen(key)] != ':') return value;
    for (const char *at = comment + strlen(key) + 1; *at;) {
        const size_t gap = strspn(at, ",;\t\" "), word = strcspn(at + gap, ",;\t\" ");
        const char *joint = !*value.text ? "" : strspn(at, "\" ") < gap ? ", " : " ";
        if (word) append(&value, "%s%.*s", joint, (int)word, at + gap);
        at += gap + word;
    }
    return value;
}

static void take_comment(parser *p, const char *comment) {
    const message format = comment_value(comment, "format");
    message model = comment_value(comment, "device");
    word_list *models = &p->set->models;
    p->stopped = *format.text && strcasecmp(format.text, RESULTS_FORMAT " " RESULTS_VERSION) != 0;
    if (p->stopped)
        reader_error(p->in, "the format is '%.60s', but this convkit reads only '%s %s'; use a later convkit",
                     format.text, RESULTS_FORMAT, RESULTS_VERSION);
    drop_gpu_number(model.text);
    char *shown = printable(model.text);
    if (*shown && models->count < MAX_LIST && !has_word(models, shown))
        models->items[models->count++] = shown;
    else
        free(shown);
}

static void take_row(parser *p) {
    csv_record *record = &p->record;
    char nothing[] = "";
    row_fields fields;
    int found = record->count;
    while (found > p->width && !*record->fields[found - 1]) found--;
    if (found < p->least_width || found > p->width) {
        reader_error(p->in, "%d fields expected, %d found", p->width, found);
        return;
    }
    for (int which = 0; which < ALL_COLUMNS; which++) {
        const int at = p->position[which];
        char *text = at >= 0 && at < found ? record->fields[at] : nothing;
        if (which < COLUMN_END)
            fields.item.text[which] = text;
        else
            fields.text[which - COLUMN_END] = text;
    }
    message why;
    if (!add_row(p->set, &fields, &p->decimal_mark, &why)) reader_error(p->in, "%s", why.text);
}

/* A row that a kill cut off has no line end, so that after `cat` the next file's first line follows it. */
static char *find_joint(char *line) {
    char *joint = strstr(line, format_line);
    if (!joint || joint == line) return NULL;
    const char *version = joint + strlen(format_line);
    return version[strspn(version, " 0123456789")] ? NULL : joint;
}

/* convkit writes no line breaks inside a field, so a row is a line. */
static void take_line(parser *p, const char *line, bool is_ended) {
    const char *start = line + strspn(line, ",;\t\" ");
    message why;
    if (!*start) return;
    if (*start == '#') {
        take_comment(p, start);
        return;
    }
    const char separator = split_header(p, line);
    if (separator) take_header(p, separator);
    if (separator || !p->separator) return; /* what is above the header is a title */
    const bool is_split = csv_split(line, p->separator, &p->record, &why);
    if (!is_ended && (!is_split || p->record.count < p->width))
        complain("%s:%" PRId64 ": note: ignoring a row that was cut off", p->in->source, p->in->line);
    else if (is_split)
        take_row(p);
    else
        reader_error(p->in, "%s", why.text);
}

void read_results_text(reader *in, const char *text, result_set *set) {
    parser *p = must(calloc(1, sizeof *p));
    line_walk walk = {.next = text};
    p->in = in;
    p->set = set;
    while (!p->stopped && walk_on(&walk)) {
        in->line = walk.number;
        char *joint = find_joint(walk.line);
        if (joint) {
            take_comment(p, joint);
            *joint = '\0';
        }
        if (!p->stopped) take_line(p, walk.line, !joint && strchr("\r\n", walk.next[-1]));
    }
    free(walk.line);
    in->line = 0;
    if (!p->separator && !p->stopped)
        reader_error(in, "no header: this is not a results file, from bench -o or verify -o");
    free(p);
}
