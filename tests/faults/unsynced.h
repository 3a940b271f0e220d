/* What a process has written but not synced, so that a loss of power can take it back. */
#pragma once
#include <stddef.h>
#include <sys/types.h>

/* Each comes before the call that it is named for. An offset of -1 is the descriptor's own. */
void unsynced_write(int fd, off_t offset, size_t size);
void unsynced_rename(int from_folder, const char *from, int to_folder, const char *to);

/* After fsync, of a file or a folder; or with -1 after syncfs. */
void unsynced_forget(int fd);

void unsynced_undo(void);
