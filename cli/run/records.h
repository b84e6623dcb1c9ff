/* What a run leaves on disk: the file of -o, and the folder of --log-dir. Each of these reports its own failure. */
#ifndef CLI_RUN_RECORDS_H
#define CLI_RUN_RECORDS_H

#include "run/log_folder.h"
#include "run/trial.h"

typedef struct {
    const options *settings;
    FILE *output;
    log_folder folder;
} records;

/* Comes before anything is printed, so that the logs miss nothing. Call records_close if it succeeds. */
bool records_start(records *kept, const options *settings);

/* Creates the files, for a session whose device is open. */
bool records_open(records *kept, const session *run);

/* These return false if anything was lost. */
bool records_put_header(records *kept, const session *run);
bool records_put_rows(records *kept, const session *run, const trial *done);
bool records_close(records *kept);

#endif
