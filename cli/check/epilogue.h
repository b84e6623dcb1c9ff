/* The definition of the forward epilogue, one output at a time. */
#ifndef CVK_CHECK_EPILOGUE_H
#define CVK_CHECK_EPILOGUE_H

#include "check/data.h"

/* An output before it is rounded or saturated to its type. If the sum is off by e, it may be off by gain e + slack. */
typedef struct {
    double value;
    float gain, slack;
} check_output;

/* On integer sums the value has the roundings that convkit.h prescribes. On floats it has none. */
check_output check_apply_epilogue(const check_shape *shape, const check_data *data, double sum, const check_point *at);

typedef struct {
    double least, most;
} check_interval;

/* The outputs that ReLU or a clamp leaves possible, in the result's type; else all. */
check_interval check_output_range(const check_shape *shape, const check_data *data);

#endif
