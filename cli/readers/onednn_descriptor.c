/* A problem descriptor of benchdnn, with the sizes and pads that it leaves out. */
#include "readers/onednn.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { INPUT, OUTPUT, FILTER, STRIDE, PAD, GAPS, QUANTITY_COUNT };
enum { DEPTH, HEIGHT, WIDTH };
enum { DEFAULT_BATCH = 2 };
static const char quantity_letters[] = "iokspd", axis_letters[] = "dhw";
static const int64_t omitted = INT64_MIN, largest = INT32_MAX; /* so that sums of two products fit */

typedef struct {
    int64_t of[QUANTITY_COUNT];
} axis_numbers;

typedef struct {
    int64_t groups, batch, channels[2];
    axis_numbers axes[MAX_RANK];
    const char *name;
} descriptor;

/* Where the number after that key goes; NULL if it is no key. */
static int64_t *find_key(descriptor *d, const char *key, size_t length) {
    if (spells(key, length, "g")) return &d->groups;
    if (spells(key, length, "mb")) return &d->batch;
    if (spells(key, length, "ic")) return &d->channels[INPUT];
    if (spells(key, length, "oc")) return &d->channels[OUTPUT];
    if (length != 2) return NULL;
    const char *quantity = strchr(quantity_letters, tolower((unsigned char)key[0]));
    const char *axis = strchr(axis_letters, tolower((unsigned char)key[1]));
    return quantity && axis ? &d->axes[axis - axis_letters].of[quantity - quantity_letters] : NULL;
}

static size_t count_letters(const char *text) {
    size_t count = 0;
    while (isalpha((unsigned char)text[count])) count++;
    return count;
}

bool resembles_descriptor(const char *word, size_t length) {
    descriptor unused;
    int keys = 0;
    /* Before the quotes of a name, these make it a table's row, an option or a path. */
    for (size_t at = 0; at < length && word[at] != '"'; at++) {
        if (strchr(",;=", word[at]) || (word[at] == '/' && keys < 2)) return false;
        const size_t letters = count_letters(word + at);
        if (!letters) continue;
        keys += letters == 2 && isdigit((unsigned char)word[at + 2]) && find_key(&unused, word + at, 2);
        at += letters - 1;
    }
    return keys >= 2;
}

static bool parse_numbers(const char *at, descriptor *d, message *why) {
    for (at += strspn(at, "_"); *at && tolower((unsigned char)*at) != 'n'; at += strspn(at, "_")) {
        const int letters = tolower((unsigned char)*at) == 'g' ? 1 : (int)strnlen(at, 2);
        int64_t *number = find_key(d, at, (size_t)letters);
        if (!number) return refuse(why, "no key such as mb, ic or kh at '%.20s'", at);
        char *end;
        *number = strtoll(at + letters, &end, 10);
        if (end == at + letters) return refuse(why, "%.*s has no number", letters, at);
        if (*number < 0 || *number > largest)
            return refuse(why, "%.*s must be from 0 to %" PRId64, letters, at, largest);
        at = end;
    }
    d->name = *at ? at + 1 : at;
    return true;
}

static bool is_given(const axis_numbers *axis) {
    const int64_t *of = axis->of;
    return of[INPUT] || of[OUTPUT] || of[FILTER] || of[GAPS] || of[STRIDE] != 1 || of[PAD] > 0;
}

/* The outermost axis sets the rank, and if it is the only one given, the others copy it. Returns it. */
static int spread_axes(descriptor *d) {
    int first = DEPTH;
    while (first < WIDTH && !is_given(&d->axes[first])) first++;
    for (int axis = first + 1; axis <= WIDTH; axis++)
        if (is_given(&d->axes[axis])) return first;
    for (int axis = first + 1; axis <= WIDTH; axis++) d->axes[axis] = d->axes[first];
    return first;
}

static bool fill_axis(axis_numbers numbers, char letter, bool is_deconvolution, cvk_problem *shape, int axis,
                      message *why) {
    int64_t *of = numbers.of;
    for (int quantity = INPUT; quantity <= STRIDE; quantity++)
        if (quantity != OUTPUT && !of[quantity])
            return refuse(why, "%c%c is missing or 0", quantity_letters[quantity], letter);
    const int64_t stride = of[STRIDE], extent = (of[FILTER] - 1) * (of[GAPS] + 1) + 1;
    int64_t input = of[is_deconvolution ? OUTPUT : INPUT], output = of[is_deconvolution ? INPUT : OUTPUT];
    const int64_t reach = (output - 1) * stride + extent;
    const int64_t pad = of[PAD] != omitted ? of[PAD] : of[OUTPUT] ? (reach - input) / 2 : 0;
    if (!input) input = reach - 2 * pad;
    if (input < 1) return refuse(why, "p%c leaves no output", letter);
    /* Any padding at the end will do that is short of a further output. */
    const int64_t least = output ? reach - input - pad : pad;
    if (pad < 0 || least + stride <= 0)
        return refuse(why, "i%c%" PRId64 " and o%c%" PRId64 " need negative padding, which is not supported", letter,
                      of[INPUT], letter, of[OUTPUT]);
    shape->input[axis] = input;
    shape->filter[axis] = of[FILTER];
    shape->stride[axis] = stride;
    shape->dilation[axis] = of[GAPS] + 1;
    shape->pad_begin[axis] = pad;
    shape->pad_end[axis] = pad >= least && pad < least + stride ? pad : least > 0 ? least : 0;
    return true;
}

/* Without quotes, or the *3 that says how often a network has the layer. */
static bool take_name(const char *text, conv_case *item, message *why) {
    text += strspn(text, "\"");
    char *name = must(strndup(text, strcspn(text, "\""))), *star = strrchr(name, '*');
    if (star && star[1] && !star[1 + strspn(star + 1, "0123456789")]) *star = '\0';
    const bool is_good = !*name || set_name(item, name, why);
    free(name);
    return is_good;
}

static bool fill_case(const char *word, bool is_deconvolution, conv_case *item, message *why) {
    const axis_numbers unset = {{[STRIDE] = 1, [PAD] = omitted}};
    descriptor d = {.groups = 1, .batch = DEFAULT_BATCH, .axes = {unset, unset, unset}, .name = ""};
    if (!parse_numbers(word, &d, why)) return false;
    for (int side = INPUT; side <= OUTPUT; side++)
        if (!d.channels[side]) return refuse(why, "%cc is missing or 0", quantity_letters[side]);
    const int first = spread_axes(&d);
    if (!is_given(&d.axes[first])) return refuse(why, "the input's size is missing: give iw, ih or id");
    *item = new_case(MAX_RANK - first);
    item->shape.n = d.batch;
    item->shape.groups = d.groups;
    item->shape.c = d.channels[is_deconvolution ? OUTPUT : INPUT];
    item->shape.k = d.channels[is_deconvolution ? INPUT : OUTPUT];
    for (int axis = first; axis <= WIDTH; axis++)
        if (!fill_axis(d.axes[axis], axis_letters[axis], is_deconvolution, &item->shape, axis - first, why))
            return false;
    return take_name(d.name, item, why);
}

bool parse_descriptor(const char *word, bool is_deconvolution, conv_case *item, message *why) {
    message cause;
    return fill_case(word, is_deconvolution, item, &cause) || refuse(why, "descriptor '%.100s': %s", word, cause.text);
}
