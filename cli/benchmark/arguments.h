/* The command lines of cudnn-benchmark and of its fork. */
#ifndef CLI_BENCHMARK_ARGUMENTS_H
#define CLI_BENCHMARK_ARGUMENTS_H

#include "options.h"

/* Turns the words that parse_options left in `sources` into the options that run the same cases. Reports what is wrong.
 * `is_timed` is false in the original's mode 0. */
bool read_arguments(options *settings, bool *is_timed);

void print_usage(FILE *out);

/* cuDNN's name for a layout that read_arguments gave. */
const char *format_name(int32_t layout);

#endif
