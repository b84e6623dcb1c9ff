/* The arguments of MIOpen's test_conv2d and test_conv3d, with or without the program's name. */
#include "readers/miopen.h"

#include <inttypes.h>
#include <string.h>

typedef enum {
    INPUT,
    WEIGHTS,
    BATCH,
    IN_CHANNELS,
    OUT_CHANNELS,
    SIZES,
    FILTER,
    GEOMETRY,
    OUTPUT_PADS,
    GROUPS,
    MODE, /* from here, one word */
    PAD_MODE,
    OUTPUT_TYPE,
    LAYOUTS,
    NO_FORWARD = LAYOUTS + 3, /* from here, no value */
    NO_BACKWARD_DATA,
    NO_BACKWARD_FILTER,
    FLAG_COUNT
} flag;

static const char *const names[FLAG_COUNT] = {"--input",
                                              "--weights",
                                              "--batch_size",
                                              "--input_channels",
                                              "--output_channels",
                                              "--spatial_dim_elements",
                                              "--filter_dims",
                                              "--pads_strides_dilations",
                                              "--trans_output_pads",
                                              "--group-count",
                                              "--cmode",
                                              "--pmode",
                                              "--output_type",
                                              "--in_layout",
                                              "--fil_layout",
                                              "--out_layout",
                                              "--disable-forward",
                                              "--disable-backward-data",
                                              "--disable-backward-weights"};

static const char type_names[] = "float half bfloat16 double int8";

/* These have no bearing on the case. Any other flag may be a misspelling, which would leave a default in its place. */
static const char idle_names[] =
    "verbose all limit time repeat continue rethrow dry-run search tolerance deterministic "
    "disable-validation disable-verification-cache verification-cache disable-workspace "
    "enable-fdb generate-float conv_dim_type tensor_vect vector_length";

typedef struct {
    char *const *values[FLAG_COUNT]; /* NULL if the flag is absent */
    int counts[FLAG_COUNT];
    const char *type;
} arguments;

static bool is_flag(const char *word) { return strncmp(word, "--", 2) == 0; }

/* words[0] is the flag, and `count` values follow. */
static bool take_flag(char *const *words, int count, arguments *to, message *why) {
    const char *name = words[0];
    if (is_among(name + 2, type_names)) to->type = name + 2;
    if (to->type == name + 2 || is_among(name + 2, idle_names)) return true;
    flag which = 0;
    while (which < FLAG_COUNT && strcmp(name, names[which]) != 0) which++;
    if (which == FLAG_COUNT)
        return refuse(why, "'%.60s' is not a flag or type of MIOpen's tests that convkit knows", name);
    to->values[which] = words + 1;
    to->counts[which] = count;
    return which < MODE || which >= NO_FORWARD || count == 1 || refuse(why, "%s has %d values, not 1", name, count);
}

static bool parse_arguments(const line_words *words, arguments *to, message *why) {
    for (int first = 0, end = 1; first < words->count; first = end++) {
        while (end < words->count && !is_flag(words->items[end])) end++;
        if (!take_flag(words->items + first, end - first - 1, to, why)) return false;
    }
    return true;
}

static const char *word_of(const arguments *given, int which) {
    return given->values[which] ? *given->values[which] : NULL;
}

static bool get_numbers(const arguments *given, flag which, int64_t count, int64_t *values, message *why) {
    if (!given->values[which]) return refuse(why, "%s is missing", names[which]);
    if (given->counts[which] != count)
        return refuse(why, "%s has %d values, not %" PRId64, names[which], given->counts[which], count);
    for (int i = 0; i < count; i++)
        if (!parse_whole_number(given->values[which][i], names[which], &values[i], why)) return false;
    return true;
}

/* The weights are K, C / groups, ..., or for a transposed convolution C, K / groups, ... */
static bool get_tensors(const arguments *given, miopen_case *line, message *why) {
    cvk_problem *shape = &line->item.shape;
    int64_t input[2 + MAX_RANK] = {0}, weights[2 + MAX_RANK] = {0}, total;
    if (!get_numbers(given, INPUT, 2 + shape->rank, input, why) ||
        !get_numbers(given, WEIGHTS, 2 + shape->rank, weights, why) ||
        !total_channels(weights[1], shape->groups, &total, why))
        return false;
    shape->n = input[0];
    shape->c = input[1];
    shape->k = line->is_transposed ? total : weights[0];
    memcpy(shape->input, input + 2, sizeof shape->input);
    memcpy(shape->filter, weights + 2, sizeof shape->filter);
    const int64_t taken = line->is_transposed ? weights[0] : total;
    return taken == shape->c ||
           refuse(why, "--input has %" PRId64 " channels, but --weights takes %" PRId64, shape->c, taken);
}

static bool get_sizes(const arguments *given, cvk_problem *shape, message *why) {
    return get_numbers(given, BATCH, 1, &shape->n, why) && get_numbers(given, IN_CHANNELS, 1, &shape->c, why) &&
           get_numbers(given, OUT_CHANNELS, 1, &shape->k, why) &&
           get_numbers(given, SIZES, shape->rank, shape->input, why) &&
           get_numbers(given, FILTER, shape->rank, shape->filter, why);
}

static bool get_geometry(const arguments *given, miopen_case *line, message *why) {
    cvk_problem *shape = &line->item.shape;
    const int64_t rank = shape->rank;
    int64_t values[3 * MAX_RANK] = {0};
    if (!get_numbers(given, GEOMETRY, 3 * rank, values, why)) return false;
    for (int axis = 0; axis < rank; axis++) {
        shape->stride[axis] = values[rank + axis];
        shape->dilation[axis] = values[2 * rank + axis];
        const bool is_replaced = line->is_transposed && shape->stride[axis] > 0; /* as the test itself does */
        shape->pad_begin[axis] = is_replaced ? shape->stride[axis] - 1 : values[axis];
    }
    return !line->is_transposed || !given->values[OUTPUT_PADS] ||
           get_numbers(given, OUTPUT_PADS, rank, line->output_pad, why);
}

static bool get_shape(const arguments *given, miopen_case *line, message *why) {
    cvk_problem *shape = &line->item.shape;
    const bool has_tensors = given->values[INPUT] || !given->values[SIZES];
    shape->rank = (has_tensors ? given->counts[INPUT] - 2 : given->counts[SIZES]) >= MAX_RANK ? MAX_RANK : 2;
    if (given->values[GROUPS] && !get_numbers(given, GROUPS, 1, &shape->groups, why)) return false;
    return (has_tensors ? get_tensors(given, line, why) : get_sizes(given, shape, why)) &&
           get_geometry(given, line, why);
}

static bool get_types_and_passes(const arguments *given, miopen_case *line, message *why) {
    choice *type = &line->item.aspects[ASPECT_TYPE], output = uniform_choice(CVK_I32);
    if (!parse_choice(ASPECT_TYPE, given->type, type, why)) return false;
    const bool is_integer = type->values[0] == CVK_I8;
    if (is_integer && given->values[OUTPUT_TYPE] &&
        !parse_choice(ASPECT_TYPE, word_of(given, OUTPUT_TYPE), &output, why))
        return false;
    if (is_integer) type->values[line->is_transposed ? 0 : 2] = output.values[0];
    line->passes = is_integer ? 1U << CVK_FORWARD : ALL_PASSES;
    for (int i = 0; NO_FORWARD + i < FLAG_COUNT; i++)
        if (given->values[NO_FORWARD + i]) line->passes &= ~(1U << choice_at(ASPECT_OP, i).values[0]);
    return line->passes || refuse(why, "every pass is disabled");
}

static bool take_command(reader *in, const line_words *words, message *why) {
    arguments given = {.type = "float"};
    miopen_case line = {.item = new_case(2)};
    if (!parse_arguments(words, &given, why) || !parse_miopen_mode(word_of(&given, MODE), &line.is_transposed, why) ||
        !get_shape(&given, &line, why) || !get_types_and_passes(&given, &line, why))
        return false;
    line.pad_mode = word_of(&given, PAD_MODE);
    for (int tensor = 0; tensor < COUNT_OF(line.layouts); tensor++)
        line.layouts[tensor] = word_of(&given, LAYOUTS + tensor);
    return import_miopen_case(in, &line, why);
}

/* The first flag. Other programs have --input and --weights too, but a line that starts with flags names none. */
static char *find_command(const char *line) {
    if (!strstr(line, "--")) return NULL;
    const char *after = after_program(line, "test_conv2d");
    if (!after) after = after_program(line, "test_conv3d");
    char *first = strstr(after ? after : line, "--");
    if (!first || first == after || strstr(first, names[GEOMETRY])) return first;
    const bool is_bare = first == line + strspn(line, " \t\"");
    return is_bare && strstr(first, "--input ") && strstr(first, "--weights ") ? first : NULL;
}

static bool recognises(const reader *in, const char *line) {
    (void)in;
    return find_command(line) != NULL;
}

static void read_line(reader *in, void *state, char *line) {
    (void)state;
    read_commands(in, line, find_command, take_command);
}

const text_format miopen_test_format = {.name = "MIOpen test lines", .recognises = recognises, .read = read_line};
