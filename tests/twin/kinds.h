/* Each file in kinds/ is a program that checks some kinds of GPU kernel, on cases that overhang their tiles. A card
 * with few SMs gives a block several tiles. A kind that no plan offers any more fails, so that none drops out unseen.
 *
 * Usage: test_twin_NAME [PLANS_OF_A_KIND [card]]. With `card` it runs on a real GPU. */
#ifndef CVK_TWIN_KINDS_H
#define CVK_TWIN_KINDS_H

#include "core/arithmetic.h"
#include "recipes.h"

enum { MOST_KINDS = 10 };

enum { QUANTISING = CVK_SCALE | CVK_CHANNEL_SCALES | CVK_BIAS | CVK_RESIDUAL | CVK_X_ZERO_POINT | CVK_Y_ZERO_POINT };

typedef struct {
    const char *name;
    cvk_problem problem;
    const char *kinds[MOST_KINDS]; /* extended globs over recipes */
} test_case;

#define DATA .operation = CVK_BACKWARD_DATA
#define FILTER .operation = CVK_BACKWARD_FILTER

#define FUSED .features = CVK_BIAS | CVK_RESIDUAL, .activation = CVK_RELU
#define SCALED .features = CVK_SCALE

#define WHOLE "!(*_split*|*_parts*)"

/* Returns the program's exit status. */
int check_kinds(const test_case *cases, int count, int argc, char **argv);

#endif
