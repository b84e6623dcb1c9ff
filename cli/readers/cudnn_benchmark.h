/* The fields of a case in cudnn-benchmark's files, in their order. Its table repeats them. */
#ifndef CLI_READERS_CUDNN_BENCHMARK_H
#define CLI_READERS_CUDNN_BENCHMARK_H

#include "case.h"

enum { BENCHMARK_FIELDS = 17 };

const char *benchmark_field_name(int field);

/* For a case that cudnn_benchmark_format gave. */
int64_t benchmark_field(const conv_case *item, int field);

#endif
