/* The options of benchdnn that bear on a case. Each is a list, and holds for the descriptors after it. */
#ifndef CLI_READERS_BENCHDNN_OPTIONS_H
#define CLI_READERS_BENCHDNN_OPTIONS_H

#include "readers/onednn.h"

enum { BENCHDNN_OPTION_COUNT = 9, MAX_OPTION_VALUES = 64 };

/* What one value of an option sets; the rest is 0. */
typedef struct {
    int64_t batch;
    onednn_settings settings;
} benchdnn_value;

typedef struct {
    struct {
        bool is_given;
        int count; /* of the good values */
        benchdnn_value values[MAX_OPTION_VALUES];
    } lists[BENCHDNN_OPTION_COUNT];
} benchdnn_options;

void reset_benchdnn_options(benchdnn_options *options);

/* Whether the option, given without its dashes, is one of these. */
bool is_benchdnn_option(const char *name, size_t length);

/* Reports and leaves out bad values. Any other option is passed over. */
void set_benchdnn_option(reader *in, benchdnn_options *options, const char *name, char *values);

/* How many ways there are to take a value from each list, and the one with that index. */
int64_t count_combinations(const benchdnn_options *options);
benchdnn_value combination_at(const benchdnn_options *options, int64_t index);

#endif
