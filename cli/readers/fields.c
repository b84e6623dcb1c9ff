/* From the text of a case's columns to a case. */
#include "readers/reader.h"

#include "csv.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static const char *skip_word_breaks(const char *text) {
    while (*text == ' ' || *text == '_' || *text == '-') text++;
    return text;
}

static bool same_letters(const char *a, const char *b) {
    for (;; a++, b++) {
        a = skip_word_breaks(a);
        b = skip_word_breaks(b);
        if (tolower((unsigned char)*a) != *b) return false;
        if (!*a) return true;
    }
}

/* It sees every field of every line that might be a header, and most are numbers. */
column find_column(const char *name) {
    column which = isdigit((unsigned char)*name) ? COLUMN_END : COLUMN_NAME;
    while (which < COLUMN_END && !same_letters(name, column_name(which))) which++;
    return which;
}

bool column_is_required(column which) { return which >= COLUMN_N && which <= COLUMN_FILTER && which != COLUMN_GROUPS; }

static bool is_empty(const char *text) { return !text || !*text; }

/* Past a fraction of zeros, which data frames add to a column with gaps. Three zeros could be a thousand. */
static const char *skip_zero_fraction(const char *text) {
    size_t zeros = *text == '.' || *text == ',' ? strspn(text + 1, "0") : 0;
    return zeros == 1 || zeros == 2 ? text + 1 + zeros : text;
}

/* Reads numbers joined by x, and keeps the first MAX_RANK. Returns how many there are, or 0 with the reason. */
static int parse_numbers(const char *text, const char *name, bool per_axis, int64_t *values, message *why) {
    static const char times[] = "\xc3\x97";
    const char *at = text;
    for (int count = 1;; count++) {
        char *end;
        errno = 0;
        int64_t value = strtoll(at, &end, 10);
        if (errno == ERANGE) return refuse(why, "%s: the number in '%.60s' is out of range", name, text);
        if (end == at && count > 1) return refuse(why, "%s: '%.60s' is malformed: no number after an x", name, text);
        if (end == at) break;
        if (count <= MAX_RANK) values[count - 1] = value;
        at = skip_zero_fraction(end);
        at += strspn(at, " ");
        if (!*at) return count;
        size_t joint = tolower((unsigned char)*at) == 'x' ? 1 : strncmp(at, times, 2) == 0 ? 2 : 0;
        if (!per_axis || !joint) break;
        at += joint;
    }
    return refuse(why, "%s: '%.60s' is not a whole number in plain digits%s", name, text,
                  per_axis ? ", or one for each axis as in 3x3" : "");
}

bool parse_whole_number(const char *text, const char *name, int64_t *value, message *why) {
    return parse_numbers(text, name, false, value, why);
}

/* Leaves `values` as they are if an optional column is empty. The input's column sets the rank. */
static bool parse_column(const case_fields *fields, column which, int64_t *values, int64_t *rank, message *why) {
    const char *name = column_name(which);
    if (is_empty(fields->text[which])) return !column_is_required(which) || refuse(why, "%s is missing", name);
    int64_t numbers[MAX_RANK] = {0};
    int count = parse_numbers(fields->text[which], name, which >= COLUMN_INPUT, numbers, why);
    if (!count) return false;
    if (which == COLUMN_INPUT) {
        if (count > MAX_RANK) return refuse(why, "input has %d axes, but 1 to %d are supported", count, MAX_RANK);
        *rank = count;
    }
    if (count != 1 && count != *rank)
        return refuse(why, "%s has %d %s but input has %" PRId64 " %s", name, count,
                      which == COLUMN_FILTER ? "axes" : "values", *rank, *rank == 1 ? "axis" : "axes");
    for (int axis = 0; axis < (which < COLUMN_INPUT ? 1 : *rank); axis++) values[axis] = numbers[count > 1 ? axis : 0];
    return true;
}

static bool parse_shape(const case_fields *fields, cvk_problem *shape, message *why) {
    *shape = new_case(0).shape;
    for (column which = COLUMN_N; which < COLUMN_ASPECTS; which++) {
        if (which == COLUMN_PAD_END) memcpy(shape->pad_end, shape->pad_begin, sizeof shape->pad_end);
        if (!parse_column(fields, which, shape_values(shape, which), &shape->rank, why)) return false;
    }
    return true;
}

static bool parse_aspects(const case_fields *fields, conv_case *item, message *why) {
    for (aspect which = 0; which < ASPECT_COUNT; which++) {
        const char *text = fields->text[COLUMN_ASPECTS + which];
        if (!is_empty(text) && !parse_choice(which, text, &item->aspects[which], why)) return false;
    }
    return true;
}

bool set_name(conv_case *item, const char *text, message *why) {
    if (mbstowcs(NULL, text, 0) == (size_t)-1) return refuse(why, "name is not UTF-8 text; save the file as UTF-8");
    char *copy = must(strdup(text)),
         *shown = printable(csv_unguard(trim(copy))); /* a case file keeps no outer spaces */
    free(copy);
    int bytes = snprintf(item->name, sizeof item->name, "%s", shown);
    free(shown);
    return bytes <= MAX_NAME_BYTES || refuse(why, "name has %d bytes; the limit is %d", bytes, MAX_NAME_BYTES);
}

static bool parse_fusion(const char *text, fusion *fused, message *why) {
    message cause;
    return is_empty(text) || add_fusion_words(fused, text, &cause) || refuse(why, "fuse: %s", cause.text);
}

bool parse_case(const reader *in, case_fields fields, conv_case *item, message *why) {
    if (!parse_aspects(&fields, item, why) || !parse_fusion(fields.text[COLUMN_FUSE], &item->fused, why)) return false;
    const bool ignores_k = in->ignores_k || is_rearrangement(item->aspects[ASPECT_OP].values[0]);
    if (ignores_k && is_empty(fields.text[COLUMN_K])) fields.text[COLUMN_K] = "1";
    return parse_shape(&fields, &item->shape, why) &&
           (is_empty(fields.text[COLUMN_NAME]) || set_name(item, fields.text[COLUMN_NAME], why));
}
