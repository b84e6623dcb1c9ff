/* The tuning file: the winners of measured plans, a line each. docs/tuning.md has the format. */
#ifndef CVK_CORE_STORE_H
#define CVK_CORE_STORE_H

#include <limits.h>
#include <pthread.h>
#include <sys/types.h>

#include "core/plan.h"
#include "core/text.h"

typedef struct {
    char recipe[CVK_RECIPE_BYTES];
    double seconds;
    int32_t store_error; /* errno, if it is in memory only */
} cvk_winner;

/* The lines for one device. Threads may share it. */
typedef struct {
    char path[PATH_MAX]; /* "" keeps winners in memory only */
    cvk_text start;      /* of those lines: the format, the device and its kernels' version */
    pthread_mutex_t lock;
    void *records;
    ino_t inode;          /* of the file, when it was last read, */
    off_t size, finished; /* and its bytes: all, and those in lines that had ended */
} cvk_store;

/* `folder` leaves room for the file's name. Reads nothing yet. */
void cvk_store_open(cvk_store *store, const char *folder, const cvk_backend *backend);
void cvk_store_close(cvk_store *store);

/* A key is two fields with a tab between them: the problem and the options. Sees what other processes have added. */
bool cvk_store_find(cvk_store *store, const char *key, cvk_winner *winner);

/* Sets winner->store_error. A file that cannot be written only costs a later search, so nothing here fails. */
void cvk_store_add(cvk_store *store, const char *key, cvk_winner *winner);

#endif
