/* A trial is one case in one op, type and layout. Its entries are the plans that run it: a result row each. */
#ifndef CLI_RUN_TRIAL_H
#define CLI_RUN_TRIAL_H

#include "run/session.h"

typedef enum { STATUS_OK, STATUS_UNSUPPORTED, STATUS_WRONG, STATUS_FAILED, STATUS_COUNT } entry_status;

typedef struct {
    entry_status status; /* STATUS_OK until a stage finds otherwise; later stages then pass the entry over */
    message note;
    double error;           /* NaN if unknown */
    double seconds, spread; /* 0 if not timed */
} outcome;

typedef struct entry {
    const char *algorithm;               /* "default", "tuned", a family or REPLAYED */
    const session_peer *peer;            /* NULL for convkit */
    cvk_plan_options request;            /* convkit's */
    char *listed_kernel, *listed_recipe; /* with `--kernel all` */

    cvk_plan *plan;
    const peer_plan *peer_plan;
    const char *kernel, *recipe; /* NULL without a plan */
    const char *caveat;          /* how a peer's work differs from the problem, to follow its name; else NULL */
    uint64_t workspace_bytes, packed_filter_bytes;
    int32_t origin; /* of convkit's plan */
    double plan_seconds;
    const struct entry *twin; /* an earlier entry with the same plan, which is checked and timed for both */

    outcome result;
} entry;

/* One value of --algo with one of --kernel: a line of the table. Only `--kernel all` gives it several entries. */
typedef struct {
    const char *algorithm;
    const char *kernel; /* as the option has it, or NULL */
    size_t first, count;
} contender;

/* What a trial takes from the options, and a draw of --random chooses for itself. */
typedef struct {
    uint64_t seed;
    extras with;
    uint32_t guards;
    bool has_workspace_limit;
    uint64_t workspace_limit;
    char recipe[RECIPE_BYTES]; /* a draw's one algorithm, which takes the place of --algo and --kernel; or empty */
} trial_terms;

trial_terms terms_of(const options *settings);

typedef struct trial {
    conv_case item; /* with every aspect given */
    trial_terms terms;
    cvk_problem problem;
    const peer_list *peers;
    cvk_roofline roofline; /* in timed runs; im2col and col2im count the matrix twice */
    contender *contenders;
    size_t contender_count;
    entry *entries; /* convkit's, then each peer's */
    size_t entry_count;
    peer_search *searches[MAX_PEERS];
} trial;

/* Lists the entries for one of the session's case variants, without planning them. */
trial *trial_create(const session *run, conv_case item);
trial *trial_create_on(const session *run, conv_case item, const trial_terms *terms);

/* A trial without entries, which is enough for plan_request. */
trial trial_outline(const session *run, conv_case item, const trial_terms *terms);

cvk_plan_options plan_request(const session *run, const trial *work, const char *algorithm);

/* Whether convkit has a plan, without making it: cvk_list_plans's status. `workspace_bytes` gets that of the plan that
 * cvk_plan_create would make. */
cvk_status probe_plan(cvk_context *context, const cvk_problem *problem, const cvk_plan_options *request,
                      uint64_t *workspace_bytes);

/* Plans, checks and, in a timed session, times the entries. */
void trial_run(const session *run, trial *work);
void trial_destroy(trial *work);

const char *status_name(entry_status status);
bool is_fault(entry_status status); /* wrong or failed */

/* The peer's entry that stands against the algorithm; NULL if there is none. */
const entry *trial_rival(const trial *work, const session_peer *peer, const char *algorithm);

/* The contender's fastest entry, or its first if none was timed. */
const entry *fastest_entry(const trial *done, const contender *which);

/* The fastest of all the peer's entries, or for NULL of convkit's; NULL if none was timed. */
const entry *fastest_of_side(const trial *done, const session_peer *peer);

double seconds_of(const entry *which); /* 0 for NULL */
const char *library_of(const entry *which);

/* Whether a peer follows its convolution with a pass of its own for the epilogue. */
bool is_separate(const entry *which);

/* Whether the entry is still to be checked or timed. */
bool entry_is_live(const entry *which);
bool trial_is_live(const trial *work); /* any of its entries */
void entry_fail(entry *which, entry_status status, const char *note);
void entry_refuse(entry *which, cvk_status status, const char *note); /* unsupported or failed, by the status */
void trial_fail(trial *work, const char *note);                       /* every live entry */

#endif
