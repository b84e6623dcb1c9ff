/* What bench and verify share: a device, a peer, and the loop that takes each case through them. */
#ifndef CLI_RUN_SESSION_H
#define CLI_RUN_SESSION_H

#include "algorithms.h"
#include "case_list.h"
#include "device.h"
#include "peers/peers.h"

typedef struct {
    peer_library *library;
    const char *name, *version;
    bool is_copy;
    bool has_namesakes;
} session_peer;

typedef struct {
    int count;
    session_peer items[MAX_PEERS];
} peer_list;

typedef struct {
    const options *settings;
    bool is_timed;
    bool is_peer_only; /* trials have none of convkit's entries */
    word_list (*list_algorithms)(const options *settings, int32_t operation);
    case_list cases;
    struct draw_batch *draws; /* with --random, in place of the cases */
    device device;
    peer_list peers; /* for convolutions */
    peer_list copy;  /* for im2col and col2im */
    FILE *table;     /* NULL if the result rows take its place */
    FILE *notices;   /* the heading and the summary */
} session;

/* Opens the device and the peers for a session that has its cases. Returns an exit status; close it either way. */
int session_open(session *run);
void session_close(session *run);

/* Names the version, the device and the peers. */
void print_heading(const session *run);

/* Such as "cudnn 9.19.0, copy"; empty without a peer. */
message peers_text(const session *run);

struct trial;

/* How a command shows its results. */
typedef struct {
    bool is_timed;
    void *state;
    void (*show_trial)(void *state, const session *run, const struct trial *done);
    void (*show_summary)(void *state, const session *run);
} session_view;

/* Returns the exit status. */
int run_session(const options *settings, const session_view *view);

#endif
