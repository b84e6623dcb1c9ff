/* MIOpenDriver's commands, as typed or as MIOPEN_ENABLE_LOGGING_CMD=1 logs them. */
#include "readers/miopen.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

static const char program[] = "MIOpenDriver", operation[] = "conv";

/* Each of the first has three flags: depth, height and width. */
enum {
    INPUT = 0,
    FILTER = INPUT + MAX_RANK,
    PAD = FILTER + MAX_RANK,
    STRIDE = PAD + MAX_RANK,
    DILATION = STRIDE + MAX_RANK,
    OUTPUT_PAD = DILATION + MAX_RANK,
    BATCH = OUTPUT_PAD + MAX_RANK,
    IN_CHANNELS,
    OUT_CHANNELS,
    GROUPS,
    RANK,
    PASSES,
    BIAS,
    NUMBER_COUNT,
    MODE = NUMBER_COUNT,
    PAD_MODE,
    LAYOUTS,
    FLAG_COUNT = LAYOUTS + 3
};

static const struct {
    char letter;
    const char *name;
    int64_t usual;
} flags[FLAG_COUNT] = {
    [INPUT] = {'!', "in_d", 32},
    {'H', "in_h", 32},
    {'W', "in_w", 32},
    [FILTER] = {'@', "fil_d", 3},
    {'y', "fil_h", 3},
    {'x', "fil_w", 3},
    [PAD] = {'$', "pad_d", 0},
    {'p', "pad_h", 0},
    {'q', "pad_w", 0},
    [STRIDE] = {'#', "conv_stride_d", 1},
    {'u', "conv_stride_h", 1},
    {'v', "conv_stride_w", 1},
    [DILATION] = {'^', "dilation_d", 1},
    {'l', "dilation_h", 1},
    {'j', "dilation_w", 1},
    [OUTPUT_PAD] = {'%', "trans_output_pad_d", 0},
    {'Y', "trans_output_pad_h", 0},
    {'X', "trans_output_pad_w", 0},
    [BATCH] = {'n', "batchsize", 100},
    [IN_CHANNELS] = {'c', "in_channels", 3},
    [OUT_CHANNELS] = {'k', "out_channels", 32},
    [GROUPS] = {'g', "group_count", 1},
    [RANK] = {'_', "spatial_dim", 2},
    [PASSES] = {'F', "forw", 0},
    [BIAS] = {'b', "bias", 0},
    [MODE] = {'m', "mode", 0},
    [PAD_MODE] = {'z', "pad_mode", 0},
    [LAYOUTS] = {'I', "in_layout", 0},
    {'f', "fil_layout", 0},
    {'O', "out_layout", 0},
};

/* These have no bearing on the case. Any other flag may be a misspelling, which would leave a default in its place. */
static const char idle_letters[] = "tiVwsSPoCGrZLUTRdeaDM";
static const char idle_names[] =
    "time iter verify wall search solution printconv dump_output verification_cache "
    "gpualloc gpubuffer_check pad_val tensor_vect vector_length in_cast_type wei_cast_type "
    "out_cast_type in_data weights in_bias dout_data math_type";

/* Keeps the text of each flag's value. */
static bool take_flag(const char *word, const char *value, const char **texts, message *why) {
    const bool is_short = word[0] == '-' && word[1] && !word[2], is_long = strncmp(word, "--", 2) == 0;
    int flag = 0;
    while (flag < FLAG_COUNT &&
           !(is_short ? word[1] == flags[flag].letter : is_long && !strcmp(word + 2, flags[flag].name)))
        flag++;
    if (flag < FLAG_COUNT)
        texts[flag] = value;
    else if (!(is_short ? strchr(idle_letters, word[1]) != NULL : is_long && is_among(word + 2, idle_names)))
        return refuse(why, "'%.60s' is not a flag of %s's convolutions", word, program);
    return value || refuse(why, "%s has no value", word);
}

static bool parse_numbers(const char *const *texts, int64_t *values, message *why) {
    for (int flag = 0; flag < NUMBER_COUNT; flag++) {
        values[flag] = flags[flag].usual;
        if (texts[flag] && !parse_whole_number(texts[flag], flags[flag].name, &values[flag], why)) return false;
    }
    if (values[RANK] != 2 && values[RANK] != 3)
        return refuse(why, "spatial_dim is %" PRId64 ", but must be 2 or 3", values[RANK]);
    return (values[PASSES] >= 0 && values[PASSES] <= 7) ||
           refuse(why, "forw is %" PRId64 ", but must be from 0 to 7", values[PASSES]);
}

static void set_shape(const int64_t *values, miopen_case *line) {
    cvk_problem *shape = &line->item.shape;
    int64_t *const lists[] = {shape->input,  shape->filter,   shape->pad_begin,
                              shape->stride, shape->dilation, line->output_pad};
    shape->rank = values[RANK];
    shape->n = values[BATCH];
    shape->c = values[IN_CHANNELS];
    shape->k = values[OUT_CHANNELS];
    shape->groups = values[GROUPS];
    for (int list = 0; list < COUNT_OF(lists); list++)
        for (int axis = 0; axis < shape->rank; axis++)
            lists[list][axis] = values[(int64_t)(list + 1) * MAX_RANK - shape->rank + axis];
}

static unsigned passes_of(int64_t bits, int32_t type) {
    if (!bits) return type == CVK_I8 ? 1U << CVK_FORWARD : ALL_PASSES;
    return (bits & 1 ? 1U << CVK_FORWARD : 0) | (bits & 2 ? 1U << CVK_BACKWARD_DATA : 0) |
           (bits & 4 ? 1U << CVK_BACKWARD_FILTER : 0);
}

static bool parse_type(const char *word, choice *type, message *why) {
    const char *name = word + strlen(operation);
    return parse_choice(ASPECT_TYPE, *name ? name : "f32", type, why) ||
           refuse(why, "%.60s has a type that convkit does not run", word);
}

/* A logged command names its pass near its end, so one without has been cut short. */
static bool take_command(reader *in, const line_words *words, bool is_logged, message *why) {
    const char *texts[FLAG_COUNT] = {0};
    int64_t values[NUMBER_COUNT];
    miopen_case line = {.item = new_case(2)};
    choice *type = &line.item.aspects[ASPECT_TYPE];
    if (!parse_type(words->items[0], type, why)) return false;
    for (int i = 1; i < words->count; i += 2)
        if (!take_flag(words->items[i], i + 1 < words->count ? words->items[i + 1] : NULL, texts, why)) return false;
    if (is_logged && !texts[PASSES]) return refuse(why, "the logged command is cut short: it has no -F");
    if (!parse_numbers(texts, values, why) || !parse_miopen_mode(texts[MODE], &line.is_transposed, why)) return false;
    set_shape(values, &line);
    line.passes = passes_of(values[PASSES], type->values[0]);
    line.pad_mode = texts[PAD_MODE];
    memcpy(line.layouts, texts + LAYOUTS, sizeof line.layouts);
    if (is_logged && line.is_transposed &&
        !total_channels(values[OUT_CHANNELS], values[GROUPS], &line.item.shape.k, why)) /* it logs one group's */
        return false;
    if (values[BIAS] && !line.is_transposed) add_fusion_words(&line.item.fused, "bias", why);
    return import_miopen_case(in, &line, why);
}

static bool take_logged(reader *in, const line_words *words, message *why) {
    return take_command(in, words, true, why);
}
static bool take_typed(reader *in, const line_words *words, message *why) {
    return take_command(in, words, false, why);
}

/* conv, or that with a type such as fp16. */
static bool names_convolution(const char *word) {
    if (strncmp(word, operation, strlen(operation)) != 0) return false;
    const char *type = word + strlen(operation);
    const size_t letters = strspn(type, "abcdefghijklmnopqrstuvwxyz");
    return !letters == !isdigit((unsigned char)type[letters]);
}

/* Lists of cases often leave out the program's name. */
static char *find_command(const char *line) {
    char *first = (char *)line + strspn(line, " \t\"");
    if (names_convolution(first) && strncmp(first + strcspn(first, " "), " -", 2) == 0 && strstr(first, " -n "))
        return first;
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
    read_commands(in, line, find_command, strstr(line, "[LogCmd") ? take_logged : take_typed);
}

const text_format miopen_driver_format = {.name = "MIOpenDriver commands", .recognises = recognises, .read = read_line};
