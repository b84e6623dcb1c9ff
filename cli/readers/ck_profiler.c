/* Commands of Composable Kernel's ckProfiler. Their arguments go by position: type, layout, some switches, the shape.
 */
#include "readers/reader.h"

#include <inttypes.h>
#include <string.h>

static const char program[] = "ckProfiler";

enum {
    TYPE,
    LAYOUT,
    LEAST_BEFORE_SHAPE = 6,
    SHAPE_COUNTS = 5, /* dims G N K C */
    SHAPE_LISTS = 6,  /* filter input strides dilations left right */
    MAX_CODES = 9
};

static const char groups_first[] = "GNCHW"; /* which is NCHW if there is one group */

/* One more argument than the least stands before the shape or after it, always or in some versions. */
typedef struct {
    const char *name;
    int32_t operation;
    bool extra_leads, needs_extra;
    const char *types[MAX_CODES], *layouts[MAX_CODES]; /* by code; NULL is none that convkit runs */
} profiled;

static const profiled operations[] = {
    {.name = "grouped_conv_fwd",
     .operation = CVK_FORWARD,
     .extra_leads = true,
     .types = {"f32", "f16", "bf16", "i8", [8] = "tf32"},
     .layouts = {"gnhwc", "nhwc", "nchw/nhwc/nchw", "nchw"}},
    {.name = "grouped_conv_bwd_data",
     .operation = CVK_BACKWARD_DATA,
     .types = {"f32", "f16", "bf16"},
     .layouts = {"gnhwc", "nhwc", "nchw/nhwc/nchw", "nchw"}},
    {.name = "grouped_conv_bwd_weight",
     .operation = CVK_BACKWARD_FILTER,
     .needs_extra = true,
     .types = {"f32", "f16", "bf16/f32/bf16", [4] = "i8", "bf16", "tf32"},
     .layouts = {groups_first, "gnhwc", "nhwc", "nchw/nhwc/nchw", "nchw"}},
    {.name = "conv_tensor_rearrange",
     .operation = CVK_IM2COL,
     .extra_leads = true,
     .needs_extra = true,
     .types = {"f32", "f16", "bf16", "i8"},
     .layouts = {"gnhwc", "nhwc"}},
};

static bool parse_shape(char *const *words, cvk_problem *shape, message *why) {
    static const char *const count_names[SHAPE_COUNTS] = {"dims", "G", "N", "K", "C"};
    static const column lists[SHAPE_LISTS] = {COLUMN_FILTER,   COLUMN_INPUT, COLUMN_STRIDE,
                                              COLUMN_DILATION, COLUMN_PAD,   COLUMN_PAD_END};
    int64_t dims, *const counts[SHAPE_COUNTS] = {&dims, &shape->groups, &shape->n, &shape->k, &shape->c};
    for (int i = 0; i < SHAPE_COUNTS; i++)
        if (!parse_whole_number(*words++, count_names[i], counts[i], why)) return false;
    if (dims != shape->rank)
        return refuse(why, "dims is %" PRId64 ", but the number of arguments is that for %" PRId64, dims, shape->rank);
    for (int list = 0; list < SHAPE_LISTS; list++)
        for (int axis = 0; axis < dims; axis++)
            if (!parse_whole_number(*words++, column_name(lists[list]), shape_values(shape, lists[list]) + axis, why))
                return false;
    return total_channels(shape->k, shape->groups, &shape->k, why) &&
           total_channels(shape->c, shape->groups, &shape->c, why);
}

static bool parse_code(const char *word, aspect which, const char *const *meanings, conv_case *item, message *why) {
    int64_t code;
    if (!parse_whole_number(word, aspect_name(which), &code, why)) return false;
    const char *meaning = code >= 0 && code < MAX_CODES ? meanings[code] : NULL;
    if (!meaning) return refuse(why, "%s %" PRId64 " is none that convkit runs", aspect_name(which), code);
    if (meaning == groups_first && item->shape.groups != 1)
        return refuse(why, "layout %" PRId64 " is %s, which convkit runs only with one group", code, meaning);
    return parse_choice(which, meaning == groups_first ? "nchw" : meaning, &item->aspects[which], why);
}

static bool parse_arguments(const profiled *kind, char *const *words, int count, conv_case *item, message *why) {
    static const char *const rearrangements[MAX_CODES] = {"im2col", "col2im"};
    const int least = LEAST_BEFORE_SHAPE + SHAPE_COUNTS;
    const int rank = (count - least) / SHAPE_LISTS, extra = (count - least) % SHAPE_LISTS;
    if (rank < 1 || rank > MAX_RANK || extra > 1 || extra < kind->needs_extra)
        return refuse(why, "%s has %d arguments, but takes %s, and 6 more for each of 1 to 3 axes", kind->name, count,
                      kind->needs_extra ? "12" : "11 or 12");
    *item = new_case(rank);
    item->aspects[ASPECT_OP] = uniform_choice(kind->operation);
    if (is_rearrangement(kind->operation) &&
        !parse_code(words[LEAST_BEFORE_SHAPE], ASPECT_OP, rearrangements, item, why))
        return false;
    return parse_shape(words + LEAST_BEFORE_SHAPE + (kind->extra_leads ? extra : 0), &item->shape, why) &&
           parse_code(words[TYPE], ASPECT_TYPE, kind->types, item, why) &&
           parse_code(words[LAYOUT], ASPECT_LAYOUT, kind->layouts, item, why);
}

static bool take_command(reader *in, const line_words *words, message *why) {
    int end = 1;
    while (end < words->count && strncmp(words->items[end], "--", 2) != 0) end++; /* options choose among kernels */
    for (int i = 0; i < COUNT_OF(operations); i++) {
        if (strcmp(words->items[0], operations[i].name) != 0) continue;
        conv_case item;
        if (!parse_arguments(&operations[i], words->items + 1, end - 1, &item, why)) return false;
        import_case(in, &item);
        return true;
    }
    refuse(why, "%s's operation '%.60s' is none that convkit reads; valid:", program, words->items[0]);
    for (int i = 0; i < COUNT_OF(operations); i++) append(why, "%s %s", i ? "," : "", operations[i].name);
    return false;
}

static bool names_convolution(const char *word) {
    const size_t length = strspn(word, "abcdefghijklmnopqrstuvwxyz0123456789_");
    return memmem(word, length, "conv", 4) && memchr(word, '_', length);
}

static char *find_command(const char *line) {
    char *found = after_program(line, program);
    while (found && !names_convolution(found)) found = after_program(found, program);
    return found;
}

static bool recognises(const reader *in, const char *line) {
    (void)in;
    return find_command(line) != NULL;
}

static void read_line(reader *in, void *state, char *line) {
    (void)state;
    read_commands(in, line, find_command, take_command);
}

const text_format ck_profiler_format = {.name = "ckProfiler commands", .recognises = recognises, .read = read_line};
