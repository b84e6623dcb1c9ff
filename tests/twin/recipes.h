/* Checks the plans whose recipes match a pattern, on the twin. */
#ifndef CVK_TWIN_RECIPES_H
#define CVK_TWIN_RECIPES_H

#include "check/check.h"

/* A square 2D problem that keeps its size, and then any other fields. */
#define SAME_2D(batch, in, out, side, taps, ...)                                                                       \
    {                                                                                                                  \
        .size = sizeof(cvk_problem), .rank = 2, .n = (batch), .c = (in), .k = (out), .input = {side, side},            \
        .filter = {taps, taps}, .pad_begin = {(taps) / 2, (taps) / 2}, .pad_end = {(taps) / 2, (taps) / 2},            \
        __VA_ARGS__                                                                                                    \
    }

#define NO_RECIPE "no recipe matches"

/* Exits if the device `cuda` is not the twin. */
cvk_context *open_twin(void);

bool is_twin(cvk_context *context);

/* Checks up to `most` of the plans that match the extended glob, spread evenly from the best estimate to the worst.
 * Returns the first result that is not ok. If none matches it is a failure, with the note NO_RECIPE. */
check_result check_recipes(cvk_context *context, const cvk_problem *problem, const char *pattern, int most);

#endif
