/* How far a real-mode sum may be from the true one, before it is rounded to the output's type. */
#ifndef CVK_CHECK_BOUNDS_H
#define CVK_CHECK_BOUNDS_H

#include "check/data.h"

/* For an output that has this many products inside the input. */
double check_bound(const check_shape *shape, const check_data *data, int64_t products, bool uses_matrix_units);

/* What a peer must meet, whatever its algorithm. */
double check_peer_bound(const check_shape *shape, const check_data *data);

#endif
