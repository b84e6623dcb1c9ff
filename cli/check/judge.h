/* Comparing what a subject left in y's buffer with what should be there. */
#ifndef CVK_CHECK_JUDGE_H
#define CVK_CHECK_JUDGE_H

#include "check/device.h"
#include "check/probes.h"
#include "check/projection.h"

/* One set of inputs, and what is known of their output. */
typedef struct {
    uint32_t kind; /* CHECK_EXACT, CHECK_PROJECTION or CHECK_REAL */
    check_data data;
    check_probes probes; /* none for a projection */
    check_projection projection;
} check_trial;

/* Puts any fault, and in real mode the error, in device->result. False if the device failed. */
bool check_judge(const check_device *device, const check_shape *shape, const check_trial *trial,
                 const check_subject *subject, const uint8_t *y);

#endif
