/* The list that readers fill: only valid cases, and repeats folded. Whether a shape makes sense is for the library to
 * say. */
#include "readers/reader.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { SLOT_BITS = 18, SLOTS = 1 << SLOT_BITS };
_Static_assert(SLOTS > 2 * MAX_CASES, "the hash table stays under half full");

static int count_values(const cvk_problem *shape, column which) { return which < COLUMN_INPUT ? 1 : (int)shape->rank; }

/* The library reads 0 as the default here, but in a file it is a mistake, such as another tool's way to count. */
static bool starts_at_one(cvk_problem *shape, column which, message *why) {
    const int64_t *values = shape_values(shape, which);
    const int count = count_values(shape, which);
    for (int axis = 0; axis < count; axis++) {
        if (values[axis] >= 1) continue;
        refuse(why, "%s is %" PRId64, column_name(which), values[axis]);
        if (count > 1) append(why, " on axis %d of %d", axis + 1, count);
        append(why, ", but must be at least 1%s", which == COLUMN_DILATION ? ": it starts at 1, for no gaps" : "");
        return false;
    }
    return true;
}

/* Only the shape: types or layouts that the library refuses make an unsupported row, which is no bad input. */
static bool validate(cvk_problem shape, bool ignores_k, const char *prefix, message *why) {
    if (shape.rank < 1 || shape.rank > MAX_RANK)
        return refuse(why, "input has %" PRId64 " axes, but 1 to %d are supported", shape.rank, MAX_RANK);
    if (!starts_at_one(&shape, COLUMN_GROUPS, why) || !starts_at_one(&shape, COLUMN_STRIDE, why) ||
        !starts_at_one(&shape, COLUMN_DILATION, why))
        return false;
    if (ignores_k) shape.k = shape.groups;
    int64_t output[MAX_RANK];
    if (cvk_output_shape(&shape, output) == CVK_OK) return true;
    static const char field[] = "pad_begin"; /* which a case file calls pad */
    const char *cause = cvk_last_error();
    if (strncmp(cause, field, strlen(field)) == 0) return refuse(why, "%spad%s", prefix, cause + strlen(field));
    return refuse(why, "%s%s", prefix, cause);
}

/* Only the numbers of the case's columns, whatever else a reader left in the problem. */
static cvk_problem bare_shape(cvk_problem from) {
    cvk_problem shape = new_case(from.rank).shape;
    for (column which = COLUMN_N; which < COLUMN_ASPECTS; which++)
        for (int axis = 0; axis < count_values(&from, which) && axis < MAX_RANK; axis++)
            shape_values(&shape, which)[axis] = shape_values(&from, which)[axis];
    return shape;
}

static bool settle(const reader *in, conv_case *item, message *why) {
    const int32_t operation = item->aspects[ASPECT_OP].values[0];
    const bool ignores_k = in->ignores_k || is_rearrangement(operation);
    item->shape = bare_shape(item->shape);
    if (!validate(item->shape, ignores_k, "", why)) return false;
    if (!in->batch) return true;
    item->shape.n = in->batch;
    return validate(item->shape, ignores_k, "with --batch, ", why);
}

/* What makes two cases the same work. */
typedef struct {
    int64_t values[(COLUMN_ASPECTS + ASPECT_COUNT) * MAX_RANK];
} case_key;

static case_key key_of(const reader *in, const conv_case *item) {
    cvk_problem shape = item->shape;
    case_key key = {{shape.rank, item->fused & ~in->overridden_words}};
    int64_t *to = key.values + 2;
    for (column which = COLUMN_N; which < COLUMN_ASPECTS; which++)
        to = mempcpy(to, shape_values(&shape, which), (size_t)count_values(&shape, which) * sizeof *to);
    for (aspect which = 0; which < ASPECT_COUNT; which++)
        for (int tensor = 0; tensor < 3; tensor++)
            *to++ = item->aspects[which].given && !in->is_overridden[which] ? item->aspects[which].values[tensor] : -1;
    return key;
}

static uint64_t mix(uint64_t hash, uint64_t value) { return (hash ^ hash >> 32 ^ value) * 0x9e3779b97f4a7c15; }

/* The slot that holds the case's place in the list, from 1, or the empty one that is to. */
static uint32_t *find_slot(reader *in, const conv_case *item, bool by_name) {
    if (!in->slots) in->slots = must(calloc(SLOTS, sizeof *in->slots));
    const case_key key = key_of(in, item);
    uint64_t hash = 0;
    for (int i = 0; i < COUNT_OF(key.values); i++) hash = mix(hash, (uint64_t)key.values[i]);
    for (const char *at = item->name; by_name && *at; at++) hash = mix(hash, (unsigned char)*at);
    for (size_t slot = hash >> (64 - SLOT_BITS);; slot = (slot + 1) % SLOTS) {
        if (!in->slots[slot]) return &in->slots[slot];
        const conv_case *other = &in->cases[in->slots[slot] - 1];
        const case_key other_key = key_of(in, other);
        if (!memcmp(&key, &other_key, sizeof key) && (!by_name || !strcmp(item->name, other->name)))
            return &in->slots[slot];
    }
}

static void name_after_shape(conv_case *item) {
    if (!*item->name) snprintf(item->name, sizeof item->name, "%.*s", MAX_NAME_BYTES, case_shape_name(item).text);
}

bool keep_case(reader *in, conv_case item, folding repeats) {
    message why;
    if (!settle(in, &item, &why)) {
        reader_error(in, "%s", why.text);
        return false;
    }
    if (reader_is_full(in)) return true;
    if (repeats == FOLD_NAMESAKES) name_after_shape(&item);
    if (repeats != KEEP_REPEATS) {
        uint32_t *slot = find_slot(in, &item, repeats == FOLD_NAMESAKES);
        if (*slot) return true;
        *slot = (uint32_t)in->count + 1;
    }
    name_after_shape(&item);
    in->cases = grow(in->cases, in->count, sizeof item);
    in->cases[in->count++] = item;
    return true;
}

void add_case(reader *in, const case_fields *fields, folding repeats) {
    conv_case item = {0};
    message why;
    if (parse_case(in, *fields, &item, &why))
        keep_case(in, item, repeats);
    else
        reader_error(in, "%s", why.text);
}
