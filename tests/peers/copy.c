/* The copy peer moves the matrix's bytes and no others, on the device that the argument names. */
#include "expect.h"
#include "peers.h"

enum { SETS = 2, GUARD = 512, UNTOUCHED = 0xEE };

typedef struct {
    const peer_plan *plan;
    const peer_buffers *sets;
} timed_copy;

static cvk_status launch_on_set(void *user, int32_t set, void *stream) {
    const timed_copy *job = user;
    return peer_launch(job->plan, &job->sets[set], stream);
}

static uint64_t count_written(cvk_context *context, const void *memory, uint64_t bytes, uint64_t *end) {
    uint8_t *host = malloc(bytes);
    if (!host) exit(EXIT_FAILURE);
    REQUIRE_OK(cvk_copy(context, host, memory, bytes, NULL));
    REQUIRE_OK(cvk_wait(context, NULL));
    uint64_t written = *end = 0;
    for (uint64_t i = 0; i < bytes; i++)
        if (host[i] != UNTOUCHED) written++, *end = i + 1;
    free(host);
    return written;
}

/* Both of a set's pointers lead to one matrix, which im2col must fill and col2im must leave alone. */
static void test_copy(cvk_context *context, peer_library *peer, const cvk_problem *problem, uint64_t bytes) {
    peer_buffers sets[SETS] = {0};
    for (int i = 0; i < SETS; i++) {
        REQUIRE_OK(cvk_alloc(context, bytes + GUARD, &sets[i].out));
        REQUIRE_OK(cvk_fill(context, sets[i].out, UNTOUCHED, bytes + GUARD, NULL));
        sets[i].a = sets[i].out;
    }
    peer_search *search;
    timed_copy job = {.sets = sets};
    const peer_request request = {.problem = problem, .no_workspace = true, .buffer_sets = SETS, .buffers = sets};
    if (!EXPECT(peer_search_create(peer, &request, &search) == CVK_OK &&
                    peer_choose(search, PEER_FASTEST, &job.plan) == CVK_OK,
                "%s", peer_last_error()))
        exit(EXIT_FAILURE);
    EXPECT(job.plan->moved_bytes == 2 * bytes, "it moves %llu bytes", (unsigned long long)job.plan->moved_bytes);
    cvk_timing timing = {.size = sizeof timing, .buffer_sets = SETS, .launch = launch_on_set, .user = &job};
    REQUIRE_OK(cvk_time(context, 1, &(cvk_timing *){&timing}, SETS));
    for (int i = 0; i < SETS; i++) {
        uint64_t end;
        const uint64_t written = count_written(context, sets[i].out, bytes + GUARD, &end);
        EXPECT(written == (problem->operation == CVK_IM2COL ? bytes : 0) && end == written, "it wrote %llu of %llu",
               (unsigned long long)written, (unsigned long long)bytes);
        cvk_free(context, sets[i].out);
    }
    peer_search_destroy(search);
}

int main(int count, char **arguments) {
    cvk_context *context;
    const cvk_context_options options = {
        .size = sizeof options, .threads = 3, .device = count > 1 ? arguments[1] : "cpu"};
    if (cvk_context_create(&options, &context) != CVK_OK) {
        printf("skipped: %s\n", cvk_last_error());
        return TEST_SKIPPED;
    }
    peer_library *peer;
    if (!EXPECT(peer_open(peer_copy_kind(), context, &peer) == CVK_OK, "%s", peer_last_error())) return EXIT_FAILURE;

    cvk_problem small = {
        .size = sizeof small, .rank = 1, .n = 1, .c = 3, .input = {9}, .filter = {3}, .x.type = CVK_I8};
    cvk_problem large = {.size = sizeof large,
                         .rank = 2,
                         .n = 3,
                         .c = 6,
                         .groups = 2,
                         .input = {33, 63},
                         .filter = {3, 3},
                         .stride = {1, 2}};
    for (int32_t operation = CVK_IM2COL; operation <= CVK_COL2IM; operation++) {
        small.operation = large.operation = operation;
        test_copy(context, peer, &small, UINT64_C(7) * 3 * 3);
        test_copy(context, peer, &large, UINT64_C(3) * 31 * 31 * 9 * 6 * 4);
    }

    large.operation = CVK_FORWARD;
    large.k = 2;
    peer_search *search;
    const peer_request request = {.problem = &large, .buffer_sets = 1, .buffers = &(peer_buffers){0}};
    EXPECT(peer_search_create(peer, &request, &search) == CVK_UNSUPPORTED, "a copy stands against a convolution");
    peer_close(peer);
    cvk_context_destroy(context);
    return test_result();
}
