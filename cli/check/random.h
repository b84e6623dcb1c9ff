/* Data of full size: reals, or integers from the whole range of their type, with an epilogue that is fitted to them. */
#ifndef CVK_CHECK_RANDOM_H
#define CVK_CHECK_RANDOM_H

#include "check/data.h"

/* The data of check_fill_random and check_scalars. */
check_data check_random_data(const check_shape *shape, uint64_t seed);

/* For integer types: every value of an operand is the greatest of its type, or else the least if that is not 0. x's
 * zero point is at the other end. */
check_data check_extreme_data(const check_shape *shape, uint64_t seed, bool greatest);

/* The middle of an integer type, moved by 1 to 8 either way. */
int32_t check_middle_zero_point(const check_format *format, uint64_t key);

/* How far from 0 a clamp's finite ends lie. Infinite without a clamp, or if there is no such end but 0. */
double check_clamp_reach(const check_shape *shape);

#endif
