/* How far a sum may be from the true one, before it is rounded to the output's type. */
#ifndef CVK_CHECK_BOUNDS_H
#define CVK_CHECK_BOUNDS_H

#include "check/data.h"

/* For an output that has this many products inside the input. */
double check_bound(const check_shape *shape, const check_data *data, const check_subject *subject, int64_t products);

/* Whether the subject's sums of small integers are exact. If not, check_bound holds for them too. */
bool check_sums_exactly(const check_shape *shape, const check_subject *subject);

/* How far an output of a projection may be from its integer, in units. */
double check_projection_slack(const check_shape *shape, const check_data *data, const check_subject *subject);

/* What a peer on reals must meet, whatever its algorithm. */
double check_peer_bound(const check_shape *shape, const check_data *data);

#endif
