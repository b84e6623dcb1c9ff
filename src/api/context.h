#ifndef CVK_API_CONTEXT_H
#define CVK_API_CONTEXT_H

#include <limits.h>

#include "api/environment.h"
#include "core/backend.h"
#include "core/error.h"
#include "core/store.h"

struct cvk_context {
    cvk_backend *backend;
    char cache_dir[PATH_MAX];
    char note[CVK_MESSAGE_BYTES];
    cvk_environment environment;
    cvk_store store;
};

#endif
