#include "api/log.h"

#include <stdio.h>

#include "core/problem_text.h"

void cvk_log_plan(const cvk_problem *checked, const cvk_plan *plan) {
    static const char *const origins[] = {"estimated", "measured", "stored"};
    const cvk_context_info *info = &plan->backend->info;
    cvk_text command = {"convkit bench "}, remainder = {""};
    cvk_append_case(&command, checked);
    cvk_append(&command, " --device %s --algo %s", info->device, plan->recipe);
    if (!info->is_gpu) cvk_append(&command, " --threads %d", info->threads);
    cvk_append_remainder(&remainder, checked);
    /* One call, so that the lines of several threads stay apart. */
    fprintf(stderr, "%s # %s%s%s\n", command.text, origins[plan->origin], *remainder.text ? "; the plan also had" : "",
            remainder.text);
}
