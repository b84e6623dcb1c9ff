#include "core/sized.h"

#include <string.h>

#include "core/error.h"

/* Far above any struct of ours, and far below most sizes that were never set. */
enum { LARGEST_STRUCT = 4096 };

static cvk_status size_of(const char *name, const void *theirs, size_t *size) {
    CVK_TRY(cvk_require(theirs, name));
    *size = *(const uint32_t *)theirs;
    if (*size < 2 * sizeof(uint32_t) || *size > LARGEST_STRUCT)
        return CVK_FAIL(CVK_INVALID, "%s.size is %zu; set it to sizeof the struct", name, *size);
    return CVK_OK;
}

cvk_status cvk_read_sized(const char *name, const void *theirs, void *ours, size_t our_size) {
    size_t size;
    CVK_TRY(size_of(name, theirs, &size));
    for (size_t i = our_size; i < size; i++)
        if (((const char *)theirs)[i])
            return CVK_FAIL(CVK_UNSUPPORTED, "%s sets a field, at byte %zu, that this release does not know", name, i);
    memset(ours, 0, our_size);
    memcpy(ours, theirs, size < our_size ? size : our_size);
    return CVK_OK;
}

cvk_status cvk_write_sized(const char *name, void *theirs, const void *ours, size_t our_size) {
    size_t size;
    CVK_TRY(size_of(name, theirs, &size));
    const size_t head = sizeof(uint32_t);
    memset((char *)theirs + head, 0, size - head);
    memcpy((char *)theirs + head, (const char *)ours + head, (size < our_size ? size : our_size) - head);
    return CVK_OK;
}
