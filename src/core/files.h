/* What the kernel cache and the tuning file share. */
#ifndef CVK_CORE_FILES_H
#define CVK_CORE_FILES_H

#include <stddef.h>

/* Creates the folders above a file, for their owner alone. A failure shows when the file is opened. */
void cvk_make_parent_folders(const char *file);

/* Locks an open file until it is closed. Gives up after a second, so that a stopped process holds nobody up. */
void cvk_lock_file(int file);

/* With one write. Returns an errno, which for a part is that of a full disk. */
int cvk_write_bytes(int file, const void *bytes, size_t count);

#endif
