/* What the kernel cache and the tuning file share. */
#ifndef CVK_CORE_FILES_H
#define CVK_CORE_FILES_H

/* Creates the folders above a file, for their owner alone. A failure shows when the file is opened. */
void cvk_make_parent_folders(const char *file);

#endif
