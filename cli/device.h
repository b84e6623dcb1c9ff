/* An open device and its description. */
#ifndef CLI_DEVICE_H
#define CLI_DEVICE_H

#include "options.h"

typedef struct {
    cvk_context *context;
    cvk_context_info info;
} device;

/* A null name is the best device. cvk_last_error() explains a failure. Close with cvk_context_destroy. */
cvk_status open_device(const char *name, const options *settings, device *result);

/* Opens the device that the options name, or reports why not. Returns an exit status. */
int open_chosen_device(const options *settings, device *result);

/* The model, with the threads of a CPU. */
message device_text(const device *target);

#endif
