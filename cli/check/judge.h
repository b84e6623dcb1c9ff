/* Comparing what a subject left in a result's buffer with what should be there. */
#ifndef CVK_CHECK_JUDGE_H
#define CVK_CHECK_JUDGE_H

#include "check/compare.h"
#include "check/device.h"

/* Puts any fault, and in real mode the error, in device->result. False if the device failed. */
bool check_judge(const check_device *device, const check_attempt *attempt, const uint8_t *out);

#endif
