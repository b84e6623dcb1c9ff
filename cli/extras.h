/* What --with and --guards add to a case: the parts of a problem, a plan and a check that have no column. */
#ifndef CLI_EXTRAS_H
#define CLI_EXTRAS_H

#include "fusion.h"

typedef struct {
    uint32_t switches;     /* a bit for each word without a value */
    int64_t strides[3][5]; /* of x, w and y */
    int stride_counts[3];  /* 0 leaves the layout alone */
    int32_t bias_type;     /* 0 likewise */
    bool has_clamp;
    double clamp[2];
} extras;

/* One word of --with. */
bool add_extra(extras *to, char *text, message *why);

/* The words, joined by commas; empty if there are none. */
message extras_text(const extras *with);

/* Each word acts where the problem, which has its fusion, has a use for it. */
void apply_extras(const extras *with, fusion fused, cvk_problem *problem);
uint32_t extra_plan_flags(const extras *with, int32_t operation);

/* Adds what `wanted` and a plan's flags have beyond `plain`, the problem of the same case and fusion. */
void add_extras_between(extras *to, const cvk_problem *plain, const cvk_problem *wanted, uint32_t flags);

/* One word of --guards, and the words of a set of the checker's further guards. */
bool add_guard(uint32_t *guards, const char *text, message *why);
message guards_text(uint32_t guards);

#endif
