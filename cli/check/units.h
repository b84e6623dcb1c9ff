/* Small integers pass through an epilogue unharmed if all its terms are multiples of one power of two, the unit. This
 * chooses the unit, and the scales and terms that go with it. */
#ifndef CVK_CHECK_UNITS_H
#define CVK_CHECK_UNITS_H

#include "check/data.h"

enum { CHECK_LARGEST_AMPLITUDE = 8 };

typedef struct {
    int32_t v, y;      /* the unit's exponent before the activation, and in the output */
    double limit;      /* up to this many units, a sum's output is neither rounded to its type nor clamped */
    int64_t amplitude; /* of the bias and the residual, in units */
    bool has_signs;    /* a projection has none where negative outputs would be lost */
} check_units;

/* Integer outputs of a projection have a unit of 1. Others have 1/4 if there is a scale, which makes ties. */
check_units check_units_for(const check_shape *shape, bool for_projection);

/* Adds the epilogue's share and the zero points to data that has its operands. */
void check_add_units(const check_shape *shape, const check_units *units, uint64_t seed, check_data *data);

/* Whether a tensor cannot stand for a negative value. */
bool check_is_unsigned(const check_shape *shape, check_role role);

/* Whether negative outputs say little or nothing of their sums. */
bool check_hides_negatives(const check_shape *shape);

/* Up to here the type holds every integer, and so does the f32 that it may pass through. */
double check_integer_limit(int32_t type);

#endif
