#include "readers/miopen.h"

#include <string.h>
#include <strings.h>

static bool is_word(const char *text, const char *word) { return text && strcasecmp(text, word) == 0; }

bool parse_miopen_mode(const char *text, bool *is_transposed, message *why) {
    *is_transposed = is_word(text, "trans") || is_word(text, "transpose");
    return !text || *is_transposed || is_word(text, "conv") || is_word(text, "convolution") ||
           refuse(why, "unknown mode '%.60s'; valid: conv, trans", text);
}

static bool all_are_one(const int64_t *values, int64_t rank) {
    for (int axis = 0; axis < rank; axis++)
        if (values[axis] != 1) return false;
    return true;
}

/* MIOpen pads both ends alike, so an odd total loses one. */
static int64_t same_pad(int64_t input, int64_t filter, int64_t stride) {
    if (input < 1 || stride < 1) return 0;
    const int64_t covered = input % stride ? input % stride : stride;
    return filter > covered ? (filter - covered) / 2 : 0;
}

static bool apply_pad_mode(miopen_case *line, message *why) {
    cvk_problem *shape = &line->item.shape;
    const bool is_same = is_word(line->pad_mode, "same");
    if (!line->pad_mode || is_word(line->pad_mode, "default")) return true;
    if (!is_same && !is_word(line->pad_mode, "valid"))
        return refuse(why, "unknown padding mode '%.60s'; valid: default, same, valid", line->pad_mode);
    const bool has_gaps = !all_are_one(shape->dilation, shape->rank) && !all_are_one(shape->filter, shape->rank);
    if (line->is_transposed || has_gaps) return true;
    for (int axis = 0; axis < shape->rank; axis++)
        shape->pad_begin[axis] = is_same ? same_pad(shape->input[axis], shape->filter[axis], shape->stride[axis]) : 0;
    return true;
}

/* What a transposed convolution reads is the ordinary one's output. */
static bool set_layouts(miopen_case *line, message *why) {
    choice *layouts = &line->item.aspects[ASPECT_LAYOUT];
    layouts->given = true;
    for (int tensor = 0; tensor < COUNT_OF(line->layouts); tensor++) {
        choice named = uniform_choice(CVK_NCHW);
        if (line->layouts[tensor] && !parse_choice(ASPECT_LAYOUT, line->layouts[tensor], &named, why)) return false;
        layouts->values[line->is_transposed ? 2 - tensor : tensor] = named.values[0];
    }
    return true;
}

bool import_miopen_case(reader *in, miopen_case *line, message *why) {
    cvk_problem *shape = &line->item.shape;
    if (!apply_pad_mode(line, why) || !set_layouts(line, why)) return false;
    memcpy(shape->pad_end, shape->pad_begin, sizeof shape->pad_end);
    if (line->is_transposed && !untranspose(shape, line->output_pad, &line->passes, why)) return false;
    import_passes(in, line->item, line->passes);
    return true;
}
