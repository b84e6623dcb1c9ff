/* The libraries that the CLI times convkit against. Each is an optional module, opened at run time, but
 * for `copy`, which is built in.
 *
 *     peer_open -> peer_search_create -> peer_choose -> peer_pack_filter (if the plan asks)
 *               -> peer_load_epilogue -> peer_launch
 *
 * A call that fails leaves one line in peer_last_error(). One thread at a time may use these calls. */
#ifndef CVK_CLI_PEERS_H
#define CVK_CLI_PEERS_H

#include <stdbool.h>
#include <stdint.h>

#include "convkit.h"

const char *peer_last_error(void);

/* ---- Peers ---- */

typedef struct {
    const char *name; /* as --peer takes it: "cudnn", "cublas", "onednn", "copy" */
    bool is_gpu;      /* the kind of device that it serves, unless is_copy */
    /* Serves any device, and only im2col and col2im, which no other peer does. It copies the matrix's bytes to or from
     * rotating buffers that its search owns. */
    bool is_copy;
} peer_kind;

/* By index from 0; NULL past the last. */
const peer_kind *peer_kind_at(int32_t index);

/* Letter case does not matter. NULL if no peer has this name. */
const peer_kind *peer_kind_named(const char *name);

/* The peer that a benchmark of convolutions on such a device uses unless told otherwise. */
const peer_kind *peer_usual_kind(bool is_gpu);

/* The same for im2col and col2im, on any device. */
const peer_kind *peer_copy_kind(void);

/* Loads the peer, which needs no device, and gives a static string such as "9.19.0". CVK_NO_DEVICE if it is missing:
 * the message then says why and how to get it. */
cvk_status peer_version(const peer_kind *kind, const char **version);

/* A peer on one device. */
typedef struct peer_library peer_library;

/* Fails as peer_version does, or with CVK_INVALID if the peer does not serve this kind of device. Close a peer after
 * its searches and before its context. */
cvk_status peer_open(const peer_kind *kind, cvk_context *context, peer_library **peer);
void peer_close(peer_library *peer);

/* ---- Plans ---- */

/* The memory of one call, on the peer's device. Every pointer is aligned to 256 bytes. */
typedef struct {
    const void *a, *b; /* as in cvk_args: the pass says which tensors they are */
    void *out;
    void *workspace; /* the plan's workspace_bytes; a search brings its own */
    /* Each with its feature, as in cvk_args. All but the residual must hold what peer_load_epilogue last saw. */
    double scale, residual_scale, output_scale;
    const void *bias, *channel_scales, *residual;
    int32_t x_zero_point, y_zero_point;
} peer_buffers;

typedef struct {
    const cvk_problem *problem;
    uint64_t workspace_limit; /* bytes; 0 is no limit, unless no_workspace */
    bool no_workspace;
    /* The benchmark's rotating sets, at least one, with every input filled in the problem's layouts. peer_choose runs
     * plans on them, which overwrites each out, and loads the first set's epilogue. The array is copied; the memory
     * must last until the last peer_choose. */
    int32_t buffer_sets;
    const peer_buffers *buffers;
} peer_request;

/* The plans that a peer offers for one problem. One search serves every choice, and lists only what they need. */
typedef struct peer_search peer_search;

/* CVK_UNSUPPORTED, here or from peer_choose, if the peer cannot run the problem. */
cvk_status peer_search_create(peer_library *peer, const peer_request *request, peer_search **search);
void peer_search_destroy(peer_search *search);

typedef enum {
    PEER_FIRST_PICK, /* what the peer picks without measuring; the faster, if it leaves two to choose from */
    PEER_FASTEST     /* the best by cvk_time; time it afresh, as the search's own figure is biased low */
} peer_choice;

/* What a launch leaves in `out`. */
typedef enum {
    PEER_RESULT, /* the problem's result, to be checked */
    /* The result of the same problem without CVK_FILTER_PER_SAMPLE, on the first sample's filter, which starts w. */
    PEER_SHARED_FILTER_RESULT,
    PEER_SELF_CHECKED, /* nothing: it works on operands of its own, and has checked its results on them */
    PEER_NO_RESULT     /* nothing that can be checked */
} peer_output;

typedef struct {
    peer_output output;
    uint64_t workspace_bytes;
    uint64_t packed_filter_bytes; /* if not 0, a launch takes the output of peer_pack_filter as b */
    uint64_t moved_bytes;         /* `copy` only: read plus written by one call, so twice the matrix */
    const char *recipe;           /* one line, without commas or quotes */
} peer_plan;

/* The plan belongs to the search. Both choices may give the same pointer. */
cvk_status peer_choose(peer_search *search, peer_choice choice, const peer_plan **plan);

/* ---- Namesakes: the peer's algorithm of the same name as a family from cvk_algorithm_name ---- */

/* Whether the peer has one at all, whatever the problem. */
bool peer_has_namesake(const peer_library *peer, int32_t operation, const char *family);

/* As peer_choose: the plan has been run once, and can be timed. CVK_UNSUPPORTED and the reason if there is no namesake,
 * or if it does not take the problem, exceeds the workspace limit or the memory, or fails to run. */
cvk_status peer_choose_namesake(peer_search *search, const char *family, const peer_plan **plan);

/* Only asks for the size: it needs no buffers, runs nothing and knows no limit. A failure here is cudnn-benchmark's
 * "n/a"; success here and then a failure to choose or launch the namesake is its "-". */
cvk_status peer_namesake_workspace(peer_library *peer, const cvk_problem *problem, const char *family, uint64_t *bytes);

/* ---- Running ---- */

/* Only for a plan with packed_filter_bytes. Done when it returns. */
cvk_status peer_pack_filter(const peer_plan *plan, const void *filter, void *packed);

/* Converts the scalars, zero points, bias and channel scales to the peer's form, outside the timing. Call it for a plan
 * before its first launch and whenever their values change; it does nothing for a problem that has none. It waits for
 * the default stream, and is done when it returns. */
cvk_status peer_load_epilogue(const peer_plan *plan, const peer_buffers *buffers);

/* Queues one call, as cvk_run does: the stream may be NULL or capturing, and no CUDA context need be current. */
cvk_status peer_launch(const peer_plan *plan, const peer_buffers *buffers, void *stream);

#endif
