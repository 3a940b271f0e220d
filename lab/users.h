/* user1 and user2, who exist only in the lab's copies of the host's passwd and group. */
#pragma once

struct error;

/* Writes run/passwd and run/group in the lab's folder, and makes the homes. */
int users_make(const char *dir, struct error *err);
