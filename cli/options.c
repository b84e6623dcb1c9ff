#include "options.h"

#include "algorithms.h"
#include "peers/peers.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { MAX_THREADS = 1024, MAX_DRAWS = 1000000000 };

bool parse_number(const char *text, uint64_t least, uint64_t most, uint64_t *value, message *why) {
    char *end;
    errno = 0;
    *value = strtoull(text, &end, 10);
    if (isdigit((unsigned char)*text) && !*end && !errno && *value >= least && *value <= most) return true;
    return refuse(why, "'%.60s' is not a whole number from %" PRIu64 " to %" PRIu64, text, least, most);
}

bool has_word(const word_list *list, const char *word) {
    for (int i = 0; i < list->count; i++)
        if (strcmp(list->items[i], word) == 0) return true;
    return false;
}

bool add_word(word_list *list, const char *word, message *why) {
    if (has_word(list, word)) return true;
    if (list->count == MAX_LIST) return refuse(why, "more than %d values", MAX_LIST);
    list->items[list->count++] = word;
    return true;
}

static bool add_choice(choice_list *list, choice value, message *why) {
    for (int i = 0; i < list->count; i++)
        if (memcmp(list->items[i].values, value.values, sizeof value.values) == 0) return true;
    if (list->count == MAX_LIST) return refuse(why, "more than %d values", MAX_LIST);
    list->items[list->count++] = value;
    return true;
}

static bool set_aspect(options *to, aspect which, const char *text, message *why) {
    choice value;
    if (strcasecmp(text, "all") == 0) {
        for (int i = 0; (value = choice_at(which, i)).given; i++)
            if (!add_choice(&to->aspects[which], value, why)) return false;
        return true;
    }
    return parse_choice(which, text, &value, why) && add_choice(&to->aspects[which], value, why);
}

static bool set_op(options *to, char *text, message *why) { return set_aspect(to, ASPECT_OP, text, why); }
static bool set_type(options *to, char *text, message *why) { return set_aspect(to, ASPECT_TYPE, text, why); }
static bool set_layout(options *to, char *text, message *why) { return set_aspect(to, ASPECT_LAYOUT, text, why); }

/* "none" drops the peers before it. */
static bool set_peer(options *to, char *text, message *why) {
    to->names_peers = true;
    if (!strcmp(lower(text), "none")) {
        to->peers.count = 0;
        return true;
    }
    if (peer_kind_named(text))
        return add_word(&to->peers, text, why) &&
               (to->peers.count <= MAX_PEERS || refuse(why, "more than %d peers", MAX_PEERS));
    refuse(why, "unknown peer '%.60s'; valid: ", text);
    for (int i = 0; peer_kind_at(i); i++) append(why, "%s, ", peer_kind_at(i)->name);
    append(why, "none");
    return false;
}

static bool set_only_peer(options *to, char *text, message *why) {
    to->peers.count = 0;
    return set_peer(to, text, why);
}

static bool set_fuse(options *to, char *text, message *why) {
    to->names_epilogue = true;
    return add_fusion_words(&to->fused, text, why);
}

static bool set_per_sample_filter(options *to, char *text, message *why) {
    (void)text;
    return add_fusion_words(&to->fused, "per_sample_filter", why);
}

static bool set_device(options *to, char *text, message *why) {
    (void)why; /* the library knows the valid names */
    to->device = lower(text);
    return true;
}

static bool set_output(options *to, char *text, message *why) {
    (void)why;
    to->output = text;
    return true;
}

static bool set_log_dir(options *to, char *text, message *why) {
    (void)why;
    to->log_dir = text;
    return true;
}

static bool set_suffix(options *to, char *text, message *why) {
    to->suffix = text;
    return !strchr(text, '/') || refuse(why, "'%.60s' is part of a folder's name, so it cannot hold a /", text);
}

static bool set_tolerance(options *to, char *text, message *why) {
    char *end;
    to->tolerance = strtod(text, &end);
    if (end != text && (!*end || !strcmp(end, "%")) && to->tolerance >= 0 && isfinite(to->tolerance)) return true;
    return refuse(why, "'%.60s' is not a percentage, such as 5 or 2.5", text);
}

static bool set_tune(options *to, char *text, message *why) {
    (void)text, (void)why;
    to->tunes_families = true;
    return true;
}

static bool set_ignore_stored(options *to, char *text, message *why) {
    (void)text, (void)why;
    to->ignores_stored = true;
    return true;
}

static bool set_explain(options *to, char *text, message *why) {
    (void)text, (void)why;
    to->explains = true;
    return true;
}

static bool set_kernel(options *to, char *text, message *why) { return add_word(&to->kernels, lower(text), why); }
static bool set_match(options *to, char *text, message *why) { return add_word(&to->matches, text, why); }
static bool set_batch(options *to, char *text, message *why) {
    return parse_number(text, 1, INT64_MAX, &to->batch, why);
}
static bool set_seed(options *to, char *text, message *why) {
    return parse_number(text, 0, UINT64_MAX, &to->seed, why);
}

static bool set_random(options *to, char *text, message *why) {
    return parse_number(text, 1, MAX_DRAWS, &to->draws, why);
}

static bool set_with(options *to, char *text, message *why) { return add_extra(&to->with, text, why); }

static bool set_guards(options *to, char *text, message *why) {
    to->names_guards = true;
    return add_guard(&to->guards, text, why);
}

static bool set_threads(options *to, char *text, message *why) {
    return parse_number(text, 1, MAX_THREADS, &to->threads, why);
}

static bool set_repeats(options *to, char *text, message *why) {
    return parse_number(text, 1, MAX_REPEATS, &to->repeats, why);
}

static bool set_workspace_limit(options *to, char *text, message *why) {
    to->has_workspace_limit = true;
    return parse_number(text, 0, UINT64_MAX, &to->workspace_limit, why);
}

static bool set_rank(options *to, char *text, message *why) {
    uint64_t rank;
    if (!parse_number(text, 1, 3, &rank, why)) return false;
    to->ranks |= 1U << rank;
    return true;
}

static bool set_shard(options *to, char *text, message *why) {
    const char *index = strsep(&text, "/");
    if (!text) return refuse(why, "'%.60s' is not I/N, such as 1/4", index);
    return parse_number(text, 1, INT32_MAX, &to->shard_count, why) &&
           parse_number(index, 1, to->shard_count, &to->shard, why);
}

enum {
    FOR_RUNS = FOR_BENCH | FOR_VERIFY | FOR_TUNE,
    FOR_LISTS = FOR_RUNS | FOR_CASES,
    FOR_PLANS = FOR_RUNS | FOR_BENCHMARK
};

static const struct {
    const char *name;
    const char *value; /* for the help; "LIST" also has the text split at commas, and "" takes none */
    unsigned commands;
    bool (*set)(options *to, char *text, message *why);
    const char *help;
} table[] = {
    {"device", "NAME", FOR_PLANS | FOR_INFO | FOR_SUPPORT, set_device,
     "cpu, cpu:portable, cpu:avx2, cpu:avx512, cuda or cuda:N [a GPU if present]"},
    {"op", "LIST", FOR_LISTS, set_op,
     "forward, backward_data, backward_filter, all (those), im2col or col2im [the case's own, else forward]"},
    {"type", "LIST", FOR_LISTS, set_type,
     "f64, f32, tf32, f16, bf16, i8, u8, i32, all or INPUT/FILTER/OUTPUT [the case's own, else GPU f16, CPU f32]"},
    {"layout", "LIST", FOR_LISTS, set_layout,
     "nhwc, nchw, nchw_vect_c4, nchw_vect_c32, gnhwc, all or INPUT/FILTER/OUTPUT [the case's own, else nhwc]"},
    {"algo", "LIST", FOR_BENCH | FOR_VERIFY, add_algorithm,
     "default, tuned (measures), a family such as direct, all families, -FAMILY to exclude one, or a recipe [default]"},
    {"algo", "LIST", FOR_TUNE, add_algorithm,
     "families to tune each on its own, all of them, or -FAMILY to exclude one [any]"},
    {"ignore-stored", "", FOR_RUNS | FOR_BENCHMARK, set_ignore_stored,
     "estimate or search anew, whatever the tuning file holds"},
    {"explain", "", FOR_RUNS, set_explain, "list each family's best estimate, or why it refuses"},
    {"kernel", "LIST", FOR_RUNS, set_kernel,
     "a glob such as 'general*', or all for each kernel in turn [the plan's choice]"},
    {"fuse", "LIST", FOR_RUNS, set_fuse,
     "the forward pass's epilogue: bias or float_bias, residual, one of relu, relu6, hswish, silu and gelu, "
     "scale, channel_scales, residual_scale, output_scale, zero_points [none]"},
    {"per-sample-filter", "", FOR_RUNS, set_per_sample_filter, "in the forward pass each sample has its own filter"},
    {"with", "LIST", FOR_VERIFY, set_with,
     "bias_gradient, accumulate, packed_filter, unaligned, x_strides=NxCxHxW (or w_, y_), bias_type=TYPE, "
     "clamp=LEAST:MOST, x_zero_point_only, y_zero_point_only or named_scales_only"},
    {"guards", "LIST", FOR_VERIFY, set_guards,
     "further runs of each plan: nans, offsets, pages, repeats, all or none [none; --random draws them]"},
    {"random", "N", FOR_VERIFY, set_random, "in place of CASES, draw N cases and plans within the other options"},
    {"peer", "LIST", FOR_RUNS, set_peer,
     "cudnn, cublas, onednn, copy or none [bench: the device's usual peer; else none]"},
    {"peer", "NAME", FOR_BENCHMARK, set_only_peer, "cudnn: time cuDNN's algorithms in place of convkit's [none]"},
    {"tune", "", FOR_BENCHMARK, set_tune, "measure to find each algorithm's fastest plan [its best by estimate]"},
    {"batch", "N", FOR_LISTS, set_batch, "replace each case's n"},
    {"rank", "LIST", FOR_LISTS, set_rank, "keep cases with 1, 2 or 3 spatial axes"},
    {"match", "LIST", FOR_LISTS, set_match, "keep cases whose name matches a glob"},
    {"shard", "I/N", FOR_LISTS, set_shard, "keep every Nth case, from the Ith (I counts from 1)"},
    {"threads", "N", FOR_PLANS | FOR_INFO, set_threads, "CPU threads, for the peer too [OpenMP's default]"},
    {"repeats", "N", FOR_RUNS, set_repeats, "samples for each time [9]; verify: seeds for each check [1]"},
    {"workspace-limit", "BYTES", FOR_PLANS, set_workspace_limit, "for the peer too; 0 allows no workspace [no limit]"},
    {"seed", "N", FOR_PLANS, set_seed, "of the random data, and of --random [1]"},
    {"log-dir", "DIR", FOR_RUNS, set_log_dir,
     "keep logs and results in a folder there, named by date, commit and device"},
    {"suffix", "TEXT", FOR_RUNS, set_suffix, "ends that folder's name"},
    {"tolerance", "PERCENT", FOR_COMPARE, set_tolerance, "how far a time may move, beyond its noise [5]"},
    {"output", "FILE", FOR_LISTS, set_output, "write the rows to a CSV file; - is standard output"},
};

enum { OUTPUT_OPTION = COUNT_OF(table) - 1, FIRST_CODE = 256 /* above the short options */ };

void print_option_help(unsigned command) {
    for (int i = 0; i < COUNT_OF(table); i++) {
        if (!(table[i].commands & command)) continue;
        message usage = {""};
        append(&usage, "%s--%s %s", i == OUTPUT_OPTION ? "-o, " : "", table[i].name, table[i].value);
        printf("  %-24s %s\n", usage.text, table[i].help);
    }
    printf("  %-24s %s\n", "-h, --help", "show this help");
}

/* Commands may each have an option of one name, with its own help. */
static int find_option(int index, unsigned command) {
    for (int i = 0; i < COUNT_OF(table); i++)
        if (table[i].commands & command && strcmp(table[i].name, table[index].name) == 0) return i;
    return index;
}

static bool set_option(options *to, int index, unsigned command, char *text) {
    message why;
    bool is_list = strcmp(table[index].value, "LIST") == 0;
    bool valid = (table[index].commands & command) || refuse(&why, "%s does not take this option", to->command);
    if (valid && !text) valid = table[index].set(to, NULL, &why);
    while (valid && text) {
        char *item = is_list ? trim(strsep(&text, ",")) : strsep(&text, "");
        valid = *item ? table[index].set(to, item, &why) : refuse(&why, "a value is empty");
    }
    if (!valid) complain("--%s: %s", table[index].name, why.text);
    return valid;
}

static char *quote_command(int argc, char **argv) {
    char *text = NULL;
    size_t bytes;
    FILE *out = must(open_memstream(&text, &bytes));
    fputs("convkit", out);
    for (int i = 1; i < argc; i++) {
        fputc(' ', out);
        put_shell_word(out, argv[i]);
    }
    fclose(out);
    return must(text);
}

static bool report_bad_option(int code, const char *word, const char *prefix, const char *command) {
    const char short_option[] = {'-', (char)optopt, '\0'};
    const bool is_short = optopt && optopt != 'h' && optopt < FIRST_CODE; /* then `word` may be another argument */
    if (code == ':')
        complain("%s needs a value", word);
    else
        complain("unknown option '%s'; see %s%s --help", is_short ? short_option : word, prefix, command);
    return false;
}

bool parse_options(int argc, char **argv, unsigned command, options *result) {
    const bool is_program = command == FOR_BENCHMARK;
    char **words = is_program ? argv : argv + 1;
    const int count = is_program ? argc : argc - 1;
    *result = (options){.command = is_program ? "benchmark" : argv[1],
                        .command_line = quote_command(argc, argv),
                        .seed = DEFAULT_SEED,
                        .tolerance = DEFAULT_TOLERANCE};
    struct option known[COUNT_OF(table) + 2] = {{"help", no_argument, NULL, 'h'}};
    for (int i = 0; i < COUNT_OF(table); i++)
        known[i + 1] = (struct option){table[i].name, *table[i].value ? required_argument : no_argument, NULL,
                                       FIRST_CODE + find_option(i, command)};
    for (int code; (code = getopt_long(count, words, ":ho:", known, NULL)) != -1;) {
        if (code == ':' || code == '?')
            return report_bad_option(code, words[optind - 1], is_program ? "" : "convkit ", result->command);
        if (code == 'h')
            result->help = true;
        else if (!set_option(result, code == 'o' ? OUTPUT_OPTION : code - FIRST_CODE, command, optarg))
            return false;
    }
    result->sources = words + optind;
    result->source_count = count - optind;
    result->names_algorithms = result->algorithms.count || result->excluded.count;
    if (!result->algorithms.count) result->algorithms = (word_list){1, {"default"}};
    return true;
}
