/* Data of small integers, for every type. */
#ifndef CVK_CHECK_INTEGERS_H
#define CVK_CHECK_INTEGERS_H

#include "check/data.h"

/* Small integers, whose partial sums f32 holds exactly in any order. Their scale is a power of two, which makes ties.
 * For a projection, the result's type holds every output too, and nothing is rounded or clamped. */
check_data check_integer_data(const check_shape *shape, uint64_t seed, bool for_projection);

/* Whether a projection's data has so many more zeros that a term, such as one pixel, could be zero in every output. */
bool check_projection_hides_terms(const check_shape *shape);

/* Makes the sums of check_integer_data smaller by a step: first with values of 1 alone, then with more zeros. */
void check_weaken(const check_shape *shape, check_data *data);

#endif
