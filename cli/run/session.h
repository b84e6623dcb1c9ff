/* What bench and verify share: a device, a peer, and the loop that takes each case through them. */
#ifndef CLI_RUN_SESSION_H
#define CLI_RUN_SESSION_H

#include "case_list.h"
#include "device.h"
#include "peers/peers.h"

typedef struct {
    const options *settings;
    bool is_timed;
    case_list cases;
    device device;
    peer_library *peer; /* NULL, like the next two, without a peer */
    const char *peer_name;
    const char *peer_version;
    FILE *table;   /* NULL if the result rows take its place */
    FILE *notices; /* the heading and the summary */
} session;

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
