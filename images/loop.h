/* Loop devices. */
#pragma once

struct error;

/* Mounts the squashfs in `fd` read-only. The device goes when the mount does. */
int loop_mount_squashfs(int fd, const char *path, struct error *err);
