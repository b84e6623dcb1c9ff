/* The further guards: moved pointers and repeats here, and the others in files of their own. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "check/checker.h"
#include "check/result.h"

enum { REPEATS = 20, OTHER_WORK_EVERY = 4 };

static pass pass_of(checker *check, const check_subject *subject, int32_t trial) {
    return (pass){.subject = subject, .trial = trial, .inputs = &check->inputs[trial % check->input_sets]};
}

/* ---- Offsets ---- */

typedef struct {
    const char *name;
    uint8_t **memory;
    bool is_input;
} movable;

static bool run_moved(checker *check, const pass *run, movable buffer, int64_t bytes) {
    check_result *result = check->device.result, before = *result;
    *buffer.memory += bytes;
    if (buffer.is_input) run->inputs->holds = NULL;
    bool finished = check_run_pass(check, run);
    *buffer.memory -= bytes;
    if (buffer.is_input) run->inputs->holds = NULL;
    if (!finished && bytes < CHECK_SLACK_BYTES && strstr(result->note, "aligned")) {
        *result = before;
        return true;
    }
    char text[96];
    snprintf(text, sizeof text, " with %s moved by %" PRId64 " bytes", buffer.name, bytes);
    if (result->status != CHECK_OK) check_add_to_note(result, text);
    return finished;
}

static bool guard_offsets(checker *check, const pass *run) {
    struct {
        movable buffer;
        int64_t element_bytes;
    } all[CHECK_ROLES + OUTPUTS + 2];
    int32_t count = 0;
    for (check_role role = CHECK_A; role < CHECK_ROLES; role++) {
        if (!run->inputs->memory[role]) continue;
        all[count].buffer = (movable){check_name_of(shape_of(check), role), &run->inputs->memory[role], true};
        all[count++].element_bytes = check_view_of(shape_of(check), role)->element_bytes;
    }
    for (output *written = check->outputs; written < check->outputs + check->output_count; written++) {
        all[count].buffer = (movable){check_name_of(&written->shape, CHECK_OUT), &written->memory, false};
        all[count++].element_bytes = view_of(written)->element_bytes;
    }
    check_scratch *areas[] = {&check->workspace, &check->packed};
    for (int32_t i = 0; i < 2; i++) {
        if (!areas[i]->bytes) continue;
        all[count].buffer = (movable){areas[i]->name, &areas[i]->memory, false};
        all[count++].element_bytes = sizeof(float);
    }
    for (int32_t i = 0; i < 2 * count && check->device.result->status == CHECK_OK; i++)
        if (!run_moved(check, run, all[i / 2].buffer, i % 2 ? CHECK_SLACK_BYTES : all[i / 2].element_bytes))
            return false;
    return true;
}

/* ---- Repeats ---- */

static bool guard_repeats(checker *check, const pass *run) {
    const pass other = pass_of(check, run->subject, run->trial ? 0 : check->trial_count - 1);
    uint64_t first[OUTPUTS] = {0};
    for (int32_t repeat = 0; run->subject->is_deterministic && repeat < REPEATS; repeat++) {
        if (repeat % OTHER_WORK_EVERY == 1 && !check_launch_pass(check, &other)) return false;
        if (!check_launch_pass(check, run)) return false;
        for (int32_t i = 0; i < check->output_count; i++) {
            const output *written = &check->outputs[i];
            uint64_t checksum;
            if (!check_checksum(&check->device, written->memory, check_view_bytes(view_of(written)), &checksum))
                return false;
            if (!repeat) first[i] = checksum;
            if (checksum != first[i])
                check_catch(check->device.result, CHECK_REPEATS, "%s has other bits in run %d than in the first",
                            check_name_of(&written->shape, CHECK_OUT), repeat + 1);
        }
    }
    return true;
}

bool check_guard_further(checker *check, const check_subject *subject) {
    static const struct {
        uint32_t bit;
        bool (*run)(checker *check, const pass *run);
    } guards[] = {{CHECK_GUARD_NANS, check_guard_nans},
                  {CHECK_GUARD_OFFSETS, guard_offsets},
                  {CHECK_GUARD_PAGES, check_guard_pages},
                  {CHECK_GUARD_REPEATS, guard_repeats}};
    int32_t trial = 0;
    while (!check->outputs[MAIN].trials[trial].is_for_peers) trial++;
    const pass run = pass_of(check, subject, trial);
    for (size_t i = 0; i < sizeof guards / sizeof *guards && check->device.result->status == CHECK_OK; i++)
        if (subject->further_guards & guards[i].bit && !guards[i].run(check, &run)) return false;
    return true;
}
