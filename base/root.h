/* Moves a process into another root file system. */
#pragma once

struct error;

/*
 * Gives the caller, which must have one thread, a mount namespace of its own. Later mounts outside
 * still show in it; its own show nowhere else. It also works in a chroot, and stays in it.
 */
int root_unshare(struct error *err);

/*
 * Makes the mount at `path` the root, and drops all others; with "/" it only changes folder. Unlike
 * chroot, this leaves user namespaces working and keeps no other image in use.
 */
int root_pivot(const char *path, struct error *err);

/* Both of the above. */
int root_enter(const char *path, struct error *err);
