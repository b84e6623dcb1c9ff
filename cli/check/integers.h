/* Data of small integers, for every type. */
#ifndef CVK_CHECK_INTEGERS_H
#define CVK_CHECK_INTEGERS_H

#include "check/data.h"

/* Small integers, whose partial sums f32 holds exactly in any order. Scales are powers of two, which make ties. For a
 * projection nothing is rounded or clamped, and the activation is given only values that it leaves alone. */
check_data check_integer_data(const check_shape *shape, uint64_t seed, bool for_projection);

/* Negates each v of check_integer_data, as far as the types allow, to show the outputs that an activation hid. */
check_data check_turn_signs(const check_shape *shape, check_data data);

/* False if a clamp leaves too few values alone. */
bool check_can_project(const check_shape *shape);

/* Whether a projection's data has so many more zeros that a term, such as one pixel, could be zero in every output. */
bool check_projection_hides_terms(const check_shape *shape);

/* Makes the sums of check_integer_data smaller by a step: first with values of 1 alone, then with more zeros. */
void check_weaken(const check_shape *shape, check_data *data);

#endif
