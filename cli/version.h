#ifndef CLI_VERSION_H
#define CLI_VERSION_H

#include "text.h"

/* Such as "0.1.0 (commit 1a2b3c4)". */
message version_text(void);

#endif
