/* The folder that --log-dir gives a run, as docs/regression.md describes it. Each of these reports its own failure. */
#ifndef CLI_RUN_LOG_FOLDER_H
#define CLI_RUN_LOG_FOLDER_H

#include "run/session.h"
#include "transcript.h"

typedef struct {
    char *path;
    FILE *file; /* NULL for a rank that the run lacks */
} kept_file;

/* All zeros is a run without a folder. */
typedef struct {
    char *path;
    kept_file logs[RANK_COUNT], results[RANK_COUNT]; /* from rank 1 */
} log_folder;

/* Creates new files, and starts the results with their header. Close it either way. */
bool log_folder_open(log_folder *folder, const session *run);

/* These return false if anything was lost. */
bool log_folder_flush(log_folder *folder);
bool log_folder_close(log_folder *folder);

#endif
