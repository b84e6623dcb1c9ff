/* Cases from the numbers that another tool's format gives. */
#include "readers/reader.h"

#include <inttypes.h>

conv_case new_case(int64_t rank) {
    return (conv_case){
        .shape = {.size = sizeof(cvk_problem), .rank = rank, .groups = 1, .stride = {1, 1, 1}, .dilation = {1, 1, 1}}};
}

bool import_case(reader *in, const conv_case *item) {
    return keep_case(in, *item, in->format ? KEEP_REPEATS : FOLD_REPEATS);
}

void import_passes(reader *in, conv_case item, unsigned passes) {
    for (int i = 0; (item.aspects[ASPECT_OP] = choice_at(ASPECT_OP, i)).given; i++) {
        const int32_t pass = item.aspects[ASPECT_OP].values[0];
        if (pass != CVK_FORWARD) item.fused = 0;
        if (passes >> pass & 1 && !import_case(in, &item)) return;
    }
}

bool total_channels(int64_t each, int64_t groups, int64_t *total, message *why) {
    return !__builtin_mul_overflow(each, groups < 1 ? 1 : groups, total) ||
           refuse(why, "%" PRId64 " groups of %" PRId64 " channels are too many", groups, each);
}

void read_commands(reader *in, char *line, char *(*find)(const char *text),
                   bool (*take)(reader *in, const line_words *words, message *why)) {
    enum { MAX_COMMANDS = 64 }; /* each search may pass over the rest of the line */
    line_words words;
    message why;
    int count = 0;
    for (char *command = find(line); command; command = find(words.rest)) {
        if (++count > MAX_COMMANDS) {
            reader_error(in, "the line has more than the limit of %d commands", MAX_COMMANDS);
            return;
        }
        if (!split_command(command, &words, &why) || !take(in, &words, &why)) reader_error(in, "%s", why.text);
    }
}

static bool untranspose_axis(cvk_problem *shape, int axis, int64_t extra, message *why) {
    const int64_t stride = shape->stride[axis], dilation = shape->dilation[axis];
    if (shape->input[axis] < 1 || shape->filter[axis] < 1 || stride < 1 || dilation < 1)
        return true; /* for keep_case to report */
    if (extra < 0 || (extra && extra >= stride && extra >= dilation))
        return refuse(why, "the output padding is %" PRId64 ", but must be from 0 to below the stride or dilation",
                      extra);
    __extension__ const __int128 one = 1, size = stride * (shape->input[axis] - one) +
                                                 dilation * (shape->filter[axis] - one) + 1 - shape->pad_begin[axis] -
                                                 shape->pad_end[axis] + extra;
    if (size < 1 || size > INT64_MAX)
        return refuse(why, "the transposed convolution's output is %s on axis %d", size < 1 ? "empty" : "too large",
                      axis + 1);
    shape->input[axis] = (int64_t)size;
    if (extra < stride) return true;
    /* The ordinary convolution would gain an output, unless as much padding goes. */
    const int64_t surplus = extra - stride + 1;
    if (shape->pad_end[axis] < surplus)
        return refuse(why, "no ordinary convolution matches an output padding of %" PRId64 " at stride %" PRId64, extra,
                      stride);
    shape->pad_end[axis] -= surplus;
    return true;
}

bool untranspose(cvk_problem *shape, const int64_t *output_pad, unsigned *passes, message *why) {
    const unsigned both = 1U << CVK_FORWARD | 1U << CVK_BACKWARD_DATA;
    const int64_t c = shape->c;
    shape->c = shape->k;
    shape->k = c;
    if (*passes & both && (*passes & both) != both) *passes ^= both;
    for (int axis = 0; axis < shape->rank && axis < MAX_RANK; axis++)
        if (!untranspose_axis(shape, axis, output_pad[axis], why)) return false;
    return true;
}
