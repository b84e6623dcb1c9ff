#include "benchmark/arguments.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

enum { CASES, OUTPUT, TYPE, ALL_FORMATS, FORK_COUNT = 5, ORIGINAL_COUNT = 6, FORMAT_COUNT = 3 };

/* cvk_time's default count of samples, and the calls that one sample of a quick plan has at least. */
enum { USUAL_SAMPLES = 9, CALLS_IN_A_SAMPLE = 12 };

typedef struct {
    const char *name;
    int32_t element;
    int32_t blocked_layout; /* what NCHW_VECT_C means */
} data_type;

static const data_type types[] = {
    {"fp16", CVK_F16, CVK_NCHW_VECT_C4},    {"fp32", CVK_F32, CVK_NCHW_VECT_C4},
    {"fp64", CVK_F64, CVK_NCHW_VECT_C4},    {"int8", CVK_I8, CVK_NCHW_VECT_C4},
    {"uint8", CVK_U8, CVK_NCHW_VECT_C4},    {"int32", CVK_I32, CVK_NCHW_VECT_C4},
    {"int8x4", CVK_I8, CVK_NCHW_VECT_C4},   {"uint8x4", CVK_U8, CVK_NCHW_VECT_C4},
    {"int8x32", CVK_I8, CVK_NCHW_VECT_C32}, {"uint8x32", CVK_U8, CVK_NCHW_VECT_C32},
};

static message type_names(void) {
    message names = {""};
    for (int i = 0; i < COUNT_OF(types); i++) append(&names, "%s%s", i ? ", " : "", types[i].name);
    return names;
}

void print_usage(FILE *out) {
    fprintf(out,
            "Usage: benchmark CASES OUTPUT TYPE ALL_FORMATS [MODE] REPEATS [IN_FORMAT OUT_FORMAT FILTER_FORMAT] "
            "[OPTIONS]\n"
            "  appends cudnn-benchmark's table of 19 algorithms, checked and timed on convkit, to OUTPUT\n\n"
            "  CASES        rows of W H C N K S R pad_w pad_h stride_w stride_h out_w out_h; - is standard input\n"
            "  OUTPUT       a tab-separated file; - is standard output\n"
            "  TYPE         %s\n"
            "  ALL_FORMATS  1: a row for each of NCHW, NHWC and NCHW_VECT_C; 0: the three formats that follow\n"
            "  MODE         0: only workspace sizes; 1 or left out: times in microseconds too\n"
            "  REPEATS      the calls to time\n",
            type_names().text);
}

const char *format_name(int32_t layout) {
    return layout == CVK_NCHW ? "NCHW" : layout == CVK_NHWC ? "NHWC" : "NCHW_VECT_C";
}

static const data_type *find_type(const char *word) {
    for (int i = 0; i < COUNT_OF(types); i++)
        if (strcasecmp(word, types[i].name) == 0) return &types[i];
    complain("unknown type '%.60s'; valid: %s", word, type_names().text);
    return NULL;
}

static bool read_number(const char *name, const char *word, uint64_t least, uint64_t most, uint64_t *value) {
    message why;
    if (parse_number(word, least, most, value, &why)) return true;
    complain("%s: %s", name, why.text);
    return false;
}

static bool find_format(const char *word, const int32_t layouts[FORMAT_COUNT], int32_t *layout) {
    for (int i = 0; i < FORMAT_COUNT; i++) {
        *layout = layouts[i];
        if (strcasecmp(word, format_name(*layout)) == 0) return true;
    }
    complain("unknown format '%.60s'; valid: NCHW, NHWC, NCHW_VECT_C", word);
    return false;
}

/* The words after REPEATS. */
typedef struct {
    char *const *words;
    int count;
} tail;

static bool read_formats(tail rest, bool all_formats, const data_type *type, choice_list *chosen) {
    static const char *const names[FORMAT_COUNT] = {"IN_FORMAT", "OUT_FORMAT", "FILTER_FORMAT"};
    static const int tensors[FORMAT_COUNT] = {0, 2, 1}; /* a choice has the filter before the output */
    const int32_t layouts[FORMAT_COUNT] = {CVK_NCHW, CVK_NHWC, type->blocked_layout};
    *chosen = (choice_list){1, {{.given = true}}};
    for (int i = 0; i < FORMAT_COUNT && i < rest.count; i++)
        if (!find_format(rest.words[i], layouts, &chosen->items[0].values[tensors[i]])) return false;
    if (!all_formats && rest.count < FORMAT_COUNT) {
        complain("%s is missing: ALL_FORMATS 0 needs three formats, such as NCHW NCHW NCHW", names[rest.count]);
        return false;
    }
    if (rest.count > FORMAT_COUNT) complain("note: ignoring the arguments from '%.60s' on", rest.words[FORMAT_COUNT]);
    if (!all_formats) return true;
    chosen->count = FORMAT_COUNT;
    for (int i = 0; i < FORMAT_COUNT; i++) chosen->items[i] = uniform_choice(layouts[i]);
    return true;
}

/* A count that neither program documents is settled by the sixth word, which is a number only in the original. */
static bool has_mode(char *const *words, int count) {
    if (count == FORK_COUNT || count == FORK_COUNT + FORMAT_COUNT) return false;
    if (count == ORIGINAL_COUNT || count == ORIGINAL_COUNT + FORMAT_COUNT) return true;
    return isdigit((unsigned char)*words[ORIGINAL_COUNT - 1]);
}

/* The original times single calls, and a sample here is a batch of them. */
static uint64_t samples_for(uint64_t repeats) {
    const uint64_t batches = (repeats + CALLS_IN_A_SAMPLE - 1) / CALLS_IN_A_SAMPLE;
    if (batches < USUAL_SAMPLES) return repeats < USUAL_SAMPLES ? repeats : USUAL_SAMPLES;
    return batches < MAX_REPEATS ? batches : MAX_REPEATS;
}

static bool options_agree(const options *settings, bool is_timed) {
    if (settings->tunes_families && settings->peers.count)
        complain("--tune chooses among convkit's plans, which --peer leaves out");
    else if (settings->tunes_families && !is_timed)
        complain("--tune has to run plans, and MODE 0 runs none");
    else
        return true;
    return false;
}

bool read_arguments(options *settings, bool *is_timed) {
    char *const *words = settings->sources;
    const int count = settings->source_count;
    if (count < FORK_COUNT) {
        complain("at least %d arguments are needed, and there are %d", FORK_COUNT, count);
        print_usage(stderr);
        return false;
    }
    const bool is_original = has_mode(words, count);
    const int fixed = is_original ? ORIGINAL_COUNT : FORK_COUNT;
    const data_type *type = find_type(words[TYPE]);
    uint64_t all_formats, mode = 1, repeats;
    if (!type || !read_number("ALL_FORMATS", words[ALL_FORMATS], 0, INT32_MAX, &all_formats)) return false;
    if (is_original && !read_number("MODE", words[ALL_FORMATS + 1], 0, 1, &mode)) return false;
    *is_timed = mode == 1;
    if (!read_number("REPEATS", words[fixed - 1], *is_timed ? 1 : 0, INT32_MAX, &repeats)) return false;
    const tail rest = {words + fixed, count - fixed};
    if (!read_formats(rest, all_formats, type, &settings->aspects[ASPECT_LAYOUT])) return false;

    settings->source_count = CASES + 1;
    settings->output = words[OUTPUT];
    settings->repeats = samples_for(repeats);
    settings->aspects[ASPECT_TYPE] = (choice_list){1, {uniform_choice(type->element)}};
    settings->aspects[ASPECT_OP] = (choice_list){
        3, {uniform_choice(CVK_FORWARD), uniform_choice(CVK_BACKWARD_FILTER), uniform_choice(CVK_BACKWARD_DATA)}};
    settings->names_peers = true; /* so that none is opened unasked */
    return options_agree(settings, *is_timed);
}
