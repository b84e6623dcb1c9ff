/* The command line. */
#ifndef CLI_OPTIONS_H
#define CLI_OPTIONS_H

#include "extras.h"
#include "names.h"

enum { MAX_LIST = 64, MAX_PEERS = 4, MAX_REPEATS = 10000, DEFAULT_SEED = 1, DEFAULT_TOLERANCE = 5 };

/* Each option names the commands that take it. */
enum {
    FOR_BENCH = 1,
    FOR_VERIFY = 2,
    FOR_CASES = 4,
    FOR_INFO = 8,
    FOR_SUPPORT = 16,
    FOR_TUNE = 32,
    FOR_COMPARE = 64,
    FOR_BENCHMARK = 128 /* a program of its own */
};

typedef struct {
    int count;
    const char *items[MAX_LIST];
} word_list;

typedef struct {
    int count;
    choice items[MAX_LIST];
} choice_list;

/* A null pointer, an empty list or 0 stands for an option that was not given, except where noted. */
typedef struct {
    const char *command;
    char *command_line; /* as typed, quoted for a shell */
    char *const *sources;
    int source_count;
    bool help;

    const char *device;
    uint64_t threads;
    word_list peers;     /* at most MAX_PEERS */
    bool names_peers;    /* --peer was given, if only as "none" */
    bool names_epilogue; /* --fuse was given, likewise */
    bool names_guards;   /* and --guards */
    fusion fused;
    choice_list aspects[ASPECT_COUNT];
    uint32_t guards; /* the checker's further ones */
    bool names_algorithms;
    word_list algorithms; /* see algorithms.h; never empty */
    word_list excluded;   /* families, */
    message exclusions;   /* and the same as the library takes them */
    bool ignores_stored, explains;
    bool tunes_ahead;    /* all plans are measured and stored before the first case runs */
    bool tunes_families; /* each takes its fastest plan by measuring */
    word_list kernels;   /* globs, and "all" */

    extras with;
    uint64_t draws; /* --random */

    uint64_t batch;
    unsigned ranks; /* a bit for each */
    word_list matches;
    uint64_t shard, shard_count;

    uint64_t repeats;
    uint64_t seed; /* DEFAULT_SEED if not given */
    bool has_workspace_limit;
    uint64_t workspace_limit;
    const char *output;
    const char *log_dir, *suffix;
    double tolerance; /* percent; DEFAULT_TOLERANCE if not given */
} options;

/* argv[1] is the command, but for FOR_BENCHMARK. The options point into argv, whose lists are split in place. Reports
 * what is wrong. */
bool parse_options(int argc, char **argv, unsigned command, options *result);

bool parse_number(const char *text, uint64_t least, uint64_t most, uint64_t *value, message *why);

void print_option_help(unsigned command);

bool has_word(const word_list *list, const char *word);
bool add_word(word_list *list, const char *word, message *why); /* once */

#endif
