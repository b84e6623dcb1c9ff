#include "version.h"

#include "commit.h"
#include "convkit.h"

message version_text(void) {
    unsigned version = cvk_version();
    message text = {""};
    append(&text, "%u.%u.%u (commit %s)", version / 10000, version / 100 % 100, version % 100, CONVKIT_COMMIT);
    return text;
}
