/* Chooses among a peer's offers. The first pick is the first that runs, unless another favourite beats it. For the
 * fastest, one rough call of each offer gives a shortlist, and cvk_time ranks that. */
#include <math.h>

#include "candidates.h"

enum { SHORTLIST = 16, REPEATS = 3 };
/* A rough time errs by a share and by a few microseconds. The first pick gets more benefit of the doubt. */
static const double CLOSE_RATIO = 1.25, CLOSE_SECONDS = 4e-6, FIRST_PICK_RATIO = 3;
static const double HOPELESS_SECONDS = 1;
static const double SINGLE_CALL_SECONDS = 20e-3; /* past this, cvk_time would only repeat the rough call */

static cvk_status no_plan(const peer_search *search) {
    return PEER_FAIL(CVK_UNSUPPORTED, "%s has no plan: %s", search->peer->kind->name, search->refusal);
}

static cvk_status find_first_to_run(peer_search *search) {
    for (candidate **link = &search->candidates; !search->first_pick; link = &(*link)->next) {
        PEER_TRY(peer_extend(search, link));
        if (!*link) return no_plan(search);
        PEER_TRY(peer_try_out(*link, false));
        if ((*link)->stage == BUILT) search->first_pick = *link;
    }
    return CVK_OK;
}

static bool engine_is_hopeless(const peer_search *search, int64_t engine) {
    const double limit = fmax(HOPELESS_SECONDS, PEER_HOPELESS_RATIO * search->best_rough_seconds);
    for (const candidate *c = search->candidates; c; c = c->next)
        if (c->offer.engine == engine && isfinite(c->rough_seconds) && c->rough_seconds > limit) return true;
    return false;
}

/* Fills `list`, quickest first, and returns its length. */
static int32_t shortlist(const peer_search *search, candidate *list[SHORTLIST + 1]) {
    int32_t count = 0;
    for (candidate *c = search->candidates; c; c = c->next) {
        if (c->stage != BUILT || !isfinite(c->rough_seconds)) continue;
        int32_t place = count;
        for (; place > 0 && list[place - 1]->rough_seconds > c->rough_seconds; place--) list[place] = list[place - 1];
        list[place] = c;
        if (count < SHORTLIST) count++;
    }
    if (!count) return 0;
    const double best_seconds = list[0]->rough_seconds;
    while (count > 1 && list[count - 1]->rough_seconds > CLOSE_RATIO * best_seconds + CLOSE_SECONDS) count--;
    const double first_seconds = search->first_pick->rough_seconds;
    if (first_seconds > list[count - 1]->rough_seconds && first_seconds < FIRST_PICK_RATIO * best_seconds)
        list[count++] = search->first_pick;
    return count;
}

static cvk_status launch_on_set(void *user, int32_t set, void *stream) {
    const candidate *c = user;
    const peer_buffers buffers = peer_buffers_for(c, set);
    return peer_launch(&c->plan, &buffers, stream);
}

static cvk_status rank(peer_search *search, candidate *const *list, int32_t count, candidate **winner) {
    cvk_timing timings[SHORTLIST + 1], *jobs[SHORTLIST + 1] = {0};
    for (int32_t i = 0; i < count; i++) {
        timings[i] = (cvk_timing){
            .size = sizeof *timings, .buffer_sets = search->buffer_sets, .launch = launch_on_set, .user = list[i]};
        jobs[i] = &timings[i];
    }
    /* One plan that fails spoils a joint timing; timing each alone finds it. */
    cvk_context *context = search->peer->context;
    const bool jointly = cvk_time(context, count, jobs, REPEATS) == CVK_OK;
    double best_seconds = INFINITY;
    for (int32_t i = 0; i < count; i++) {
        if (!jointly && cvk_time(context, 1, &jobs[i], REPEATS) != CVK_OK) continue;
        if (timings[i].seconds < best_seconds) *winner = list[i];
        best_seconds = fmin(best_seconds, timings[i].seconds);
    }
    return isfinite(best_seconds) ? CVK_OK : PEER_FAIL(CVK_FAILED, "no plan could be timed: %s", cvk_last_error());
}

/* Finds the fastest of the first pick and the other offers. Alone, the first pick wins without being timed. */
static cvk_status race(peer_search *search, bool favourites_only, candidate **winner) {
    for (candidate *c = search->candidates; c; c = c->next) PEER_TRY(peer_extend(search, &c->next));
    bool has_rival = false;
    for (const candidate *c = search->candidates; c; c = c->next)
        has_rival |= c != search->first_pick && c->stage != DROPPED && (!favourites_only || c->offer.is_favourite);
    if (!has_rival) {
        *winner = search->first_pick;
        return CVK_OK;
    }
    for (candidate *c = search->candidates; c; c = c->next) {
        const bool takes_part = !favourites_only || c->offer.is_favourite || c == search->first_pick;
        if (takes_part && !engine_is_hopeless(search, c->offer.engine)) PEER_TRY(peer_try_out(c, true));
    }
    candidate *list[SHORTLIST + 1];
    const int32_t count = shortlist(search, list);
    if (!count) return no_plan(search);
    if (count > 1 && list[0]->rough_seconds <= SINGLE_CALL_SECONDS) return rank(search, list, count, winner);
    *winner = list[0];
    return CVK_OK;
}

cvk_status peer_find_first_pick(peer_search *search) {
    if (search->first_pick) return CVK_OK;
    PEER_TRY(find_first_to_run(search));
    return search->candidates->offer.is_favourite ? race(search, true, &search->first_pick) : CVK_OK;
}

cvk_status peer_find_fastest(peer_search *search) {
    PEER_TRY(peer_find_first_pick(search));
    return race(search, false, &search->fastest);
}
