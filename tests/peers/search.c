/* The loader's messages, and the search's rules on a scripted peer. */
#include <math.h>

#include "expect.h"
#include "mock.h"
#include "peers.h"

#define EXPECT_PEER_ERROR(call, status, text)                                                                          \
    EXPECT((call) == (status) && strstr(peer_last_error(), text) && !strchr(peer_last_error(), '\n'),                  \
           "the message is \"%s\"", peer_last_error())

static const cvk_problem problem = {
    .size = sizeof problem, .rank = 1, .n = 1, .c = 1, .k = 1, .input = {4}, .filter = {1}};

static void test_loader(cvk_context *cpu) {
    EXPECT(peer_kind_named("cuDNN") == peer_usual_kind(true), "cuDNN is the GPU's peer");
    EXPECT(peer_kind_named("onednn") == peer_usual_kind(false), "oneDNN is the CPU's peer");
    EXPECT(!peer_kind_named("other") && !peer_kind_at(-1), "no such peer");

    const peer_kind absent = {.name = "absent"};
    const char *version;
    peer_library *peer;
    EXPECT_PEER_ERROR(peer_version(&absent, &version), CVK_NO_DEVICE, "absent was not found");
    EXPECT_PEER_ERROR(peer_open(&absent, cpu, &peer), CVK_NO_DEVICE, "make peers");
    EXPECT_PEER_ERROR(peer_open(peer_usual_kind(true), cpu, &peer), CVK_INVALID, "runs on a GPU");
}

static const char *chosen(peer_search *search, peer_choice choice) {
    const peer_plan *plan;
    return peer_choose(search, choice, &plan) == CVK_OK ? plan->recipe : peer_last_error();
}

static void expect_choice(peer_search *search, peer_choice choice, const char *recipe) {
    const char *got = chosen(search, choice);
    EXPECT(strcmp(got, recipe) == 0, "\"%s\" in place of \"%s\"", got, recipe);
}

static peer_search *start(peer_library *peer, peer_request request, mock_tally *tally) {
    if (!request.problem) request.problem = &problem;
    request.buffer_sets = 1;
    request.buffers = &(peer_buffers){.out = tally};
    peer_search *search;
    if (!EXPECT(peer_search_create(peer, &request, &search) == CVK_OK, "%s", peer_last_error())) exit(EXIT_FAILURE);
    return search;
}

static void test_choices(peer_library *peer) {
    mock_tally tally = {0};
    peer_search *search = start(peer, (peer_request){0}, &tally);
    expect_choice(search, PEER_FIRST_PICK, "first");
    for (int i = MOCK_FIRST + 1; i < MOCK_OFFERS; i++) EXPECT(!tally.tries[i], "the first pick tried offer %d", i);

    expect_choice(search, PEER_FASTEST, "fastest");
    expect_choice(search, PEER_FIRST_PICK, "first");
    EXPECT(tally.tries[MOCK_UNRUNNABLE] == 1, "a dropped plan is tried again");
    EXPECT(!tally.tries[MOCK_DUPLICATE], "a duplicate is tried");
    EXPECT(!tally.tries[MOCK_HUGE], "the workspace has no cap");
    EXPECT(tally.tries[MOCK_SLOW] && !tally.launches[MOCK_SLOW], "a slow plan is shortlisted");
    EXPECT(!tally.tries[MOCK_SLOW_TWIN], "a hopeless engine is tried again");
    EXPECT(tally.launches[MOCK_FIRST] && tally.launches[MOCK_FLATTERED], "the shortlist is too short");
    EXPECT(isinf(tally.limits[MOCK_FIRST]), "the first rough time may be a mere lower bound");
    EXPECT(tally.limits[MOCK_SLOW] == 0.05, "a slow plan's limit is %g s", tally.limits[MOCK_SLOW]);
    peer_search_destroy(search);
}

static void test_favourites(peer_library *peer) {
    cvk_problem with_favourites = problem;
    with_favourites.operation = CVK_BACKWARD_FILTER;
    mock_tally tally = {0};
    peer_search *search = start(peer, (peer_request){.problem = &with_favourites}, &tally);
    expect_choice(search, PEER_FIRST_PICK, "close_second");
    EXPECT(tally.launches[MOCK_FIRST] && tally.tries[MOCK_SLOW], "the first to run, or a favourite, did not race");
    EXPECT(!tally.tries[MOCK_FLATTERED] && !tally.tries[MOCK_FASTEST], "the first pick searched past the favourites");
    expect_choice(search, PEER_FASTEST, "fastest");
    peer_search_destroy(search);
}

static void test_limits(peer_library *peer) {
    mock_tally tally = {0};
    peer_search *search = start(peer, (peer_request){.workspace_limit = 63}, &tally);
    expect_choice(search, PEER_FIRST_PICK, "slow");
    peer_search_destroy(search);

    search = start(peer, (peer_request){.no_workspace = true}, &tally);
    const peer_plan *plan;
    EXPECT_PEER_ERROR(peer_choose(search, PEER_FASTEST, &plan), CVK_UNSUPPORTED, "mock has no plan: cannot build");
    peer_search_destroy(search);

    cvk_problem invalid = problem;
    invalid.groups = 3;
    const peer_request request = {.problem = &invalid, .buffer_sets = 1, .buffers = &(peer_buffers){0}};
    EXPECT_PEER_ERROR(peer_search_create(peer, &request, &search), CVK_INVALID, "groups");
    invalid = problem;
    invalid.operation = CVK_BACKWARD_FILTER;
    invalid.features = CVK_ACCUMULATE;
    EXPECT_PEER_ERROR(peer_search_create(peer, &request, &search), CVK_UNSUPPORTED, "accumulation");
    invalid = problem;
    invalid.operation = CVK_IM2COL;
    EXPECT_PEER_ERROR(peer_search_create(peer, &request, &search), CVK_UNSUPPORTED, "no peer for im2col");
}

static void test_namesakes(peer_library *peer) {
    EXPECT(peer_has_namesake(peer, CVK_FORWARD, "slow") && !peer_has_namesake(peer, CVK_BACKWARD_DATA, "slow"),
           "a namesake belongs to a pass");
    uint64_t bytes;
    EXPECT(peer_namesake_workspace(peer, &problem, "huge", &bytes) == CVK_OK && bytes == UINT64_C(9) << 30,
           "a size has no cap");
    EXPECT(peer_namesake_workspace(peer, &problem, "unrunnable", &bytes) == CVK_OK, "a size needs no run");
    EXPECT_PEER_ERROR(peer_namesake_workspace(peer, &problem, "unbuildable", &bytes), CVK_UNSUPPORTED, "cannot build");

    mock_tally tally = {0};
    peer_search *search = start(peer, (peer_request){.workspace_limit = 256}, &tally);
    const peer_plan *plan;
    EXPECT_PEER_ERROR(peer_choose_namesake(search, "other", &plan), CVK_UNSUPPORTED, "no algorithm like other");
    EXPECT_PEER_ERROR(peer_choose_namesake(search, "unrunnable", &plan), CVK_UNSUPPORTED, "cannot run");
    EXPECT_PEER_ERROR(peer_choose_namesake(search, "fastest", &plan), CVK_UNSUPPORTED, "512 bytes of workspace");
    EXPECT(peer_choose_namesake(search, "close_second", &plan) == CVK_OK && plan->workspace_bytes == 256 &&
               tally.tries[MOCK_CLOSE_SECOND] == 1 && !tally.tries[MOCK_FIRST],
           "a namesake is tried once, and alone");
    expect_choice(search, PEER_FIRST_PICK, "first");
    peer_search_destroy(search);
}

int main(void) {
    cvk_context *cpu;
    const cvk_context_options options = {.size = sizeof options, .device = "cpu"};
    REQUIRE_OK(cvk_context_create(&options, &cpu));
    test_loader(cpu);

    const peer_kind mock = {.name = "mock"};
    peer_library *peer;
    if (EXPECT(peer_open(&mock, cpu, &peer) == CVK_OK, "%s", peer_last_error())) {
        test_choices(peer);
        test_favourites(peer);
        test_limits(peer);
        test_namesakes(peer);
        peer_close(peer);
    }
    cvk_context_destroy(cpu);
    return test_result();
}
