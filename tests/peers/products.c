/* cuBLAS has a plan for each type, which verifies itself, can be timed, and leaves the caller's buffers alone: here
 * there are none. */
#include "opening.h"

typedef struct {
    const peer_plan *plan;
    peer_buffers buffers;
} timed_plan;

static cvk_status launch(void *user, int32_t set, void *stream) {
    (void)set;
    const timed_plan *job = user;
    return peer_launch(job->plan, &job->buffers, stream);
}

static void test_choice(cvk_context *context, peer_search *search, peer_choice choice) {
    timed_plan job = {0};
    if (!EXPECT(peer_choose(search, choice, &job.plan) == CVK_OK, "%s", peer_last_error())) return;
    printf(" %s,", job.plan->recipe);
    EXPECT(job.plan->output == PEER_SELF_CHECKED, "%s", job.plan->recipe);
    if (choice == PEER_FIRST_PICK) EXPECT(strstr(job.plan->recipe, "GemmStridedBatchedEx"), "%s", job.plan->recipe);
    REQUIRE_OK(cvk_alloc(context, job.plan->workspace_bytes, &job.buffers.workspace));
    cvk_timing timing = {.size = sizeof timing, .buffer_sets = 2, .launch = launch, .user = &job};
    EXPECT(cvk_time(context, 1, &(cvk_timing *){&timing}, 1) == CVK_OK && timing.seconds > 0, "%s; %s",
           cvk_last_error(), peer_last_error());
    cvk_free(context, job.buffers.workspace);
}

static cvk_status test_problem(cvk_context *context, peer_library *peer, const cvk_problem *problem) {
    const peer_buffers sets[2] = {{0}};
    peer_search *search;
    const cvk_status status =
        peer_search_create(peer, &(peer_request){.problem = problem, .buffer_sets = 2, .buffers = sets}, &search);
    if (status != CVK_OK) return status;
    printf("type %d, features %u:", (int)problem->x.type, (unsigned)problem->features);
    test_choice(context, search, PEER_FIRST_PICK);
    test_choice(context, search, PEER_FASTEST);
    printf("\n");
    peer_search_destroy(search);
    return CVK_OK;
}

int main(void) {
    cvk_context *context = NULL;
    peer_library *peer = open_or_skip(peer_kind_named("cublas"), &context);
    /* No size is a multiple of 16 bytes. */
    cvk_problem problem = {
        .size = sizeof problem, .rank = 2, .n = 3, .c = 22, .k = 42, .groups = 2, .input = {9, 9}, .filter = {3, 3}};
    for (problem.x.type = CVK_F32; problem.x.type <= CVK_U8; problem.x.type++)
        for (problem.features = 0; problem.features <= CVK_FILTER_PER_SAMPLE; problem.features += CVK_FILTER_PER_SAMPLE)
            EXPECT(test_problem(context, peer, &problem) == CVK_OK, "%s", peer_last_error());
    problem.features = 0;
    problem.x.type = CVK_I32;
    EXPECT(test_problem(context, peer, &problem) == CVK_UNSUPPORTED && strstr(peer_last_error(), "8-bit"), "i32");
    problem.x.type = CVK_F32;
    problem.operation = CVK_BACKWARD_DATA;
    EXPECT(test_problem(context, peer, &problem) == CVK_UNSUPPORTED && strstr(peer_last_error(), "forward"), "dx");
    peer_close(peer);
    cvk_context_destroy(context);
    return test_result();
}
