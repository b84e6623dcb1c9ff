#include "device.h"

#include <stdlib.h>

cvk_status open_device(const char *name, const options *settings, device *result) {
    cvk_context_options request = {.size = sizeof request, .threads = (int32_t)settings->threads, .device = name};
    *result = (device){.info.size = sizeof result->info};
    cvk_status status = cvk_context_create(&request, &result->context);
    return status == CVK_OK ? cvk_context_describe(result->context, &result->info) : status;
}

int open_chosen_device(const options *settings, device *result) {
    cvk_status status = open_device(settings->device, settings, result);
    if (status == CVK_OK) return EXIT_SUCCESS;
    complain("cannot use %s: %s", settings->device ? settings->device : "any device", cvk_last_error());
    return status == CVK_INVALID ? EXIT_USAGE : EXIT_FAILURE;
}

message device_text(const device *target) {
    const cvk_context_info *info = &target->info;
    message text = {""};
    append(&text, "%s", info->model);
    if (!info->is_gpu) append(&text, ", %d thread%s", info->threads, info->threads == 1 ? "" : "s");
    return text;
}
