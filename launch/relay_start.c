#include "launch/relay_start.h"

#include "base/spawn.h"
#include "base/xalloc.h"

pid_t relay_start_root(int socket, uint32_t request_id, uid_t uid, gid_t gid, struct error *err)
{
    AUTO_FREE char *program = spawn_sibling("drover-relay");
    AUTO_FREE char *request = xasprintf("%u", request_id);
    AUTO_FREE char *user = xasprintf("%u", uid);
    AUTO_FREE char *group = xasprintf("%u", gid);
    const int fds[] = { -1, -1, -1, socket };

    /* It changes user itself: the program may lie in a folder that the user cannot enter. */
    const struct spawn spawn = {
        .argv = SPAWN_ARGV(program, "root", request, user, group),
        .fds = fds,
        .n_fds = ARRAY_SIZE(fds),
        .cwd = "/",
        .new_session = true,
    };

    return spawn_start(&spawn, err);
}
