#include "images/loop.h"

#include "base/error.h"

#include <fcntl.h>
#include <linux/loop.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mount.h>

#define MAX_TRIES 1000

/* Kernels before 5.8 need two steps. */
static int attach(int device, int fd)
{
    struct loop_config config = {
        .fd = fd,
        .info.lo_flags = LO_FLAGS_AUTOCLEAR | LO_FLAGS_READ_ONLY,
    };

    if (ioctl(device, LOOP_CONFIGURE, &config) == 0)
        return 0;
    if (errno != EINVAL || ioctl(device, LOOP_SET_FD, fd) < 0)
        return -1;
    return ioctl(device, LOOP_SET_STATUS64, &config.info);
}

int loop_mount_squashfs(int fd, const char *path, struct error *err)
{
    AUTO_CLOSE int control = open("/dev/loop-control", O_RDWR | O_CLOEXEC);

    if (control < 0)
        return error_set(err, errno, "cannot open /dev/loop-control: %m");
    /* Another process may take the free device first. */
    for (int tries = 0; tries < MAX_TRIES; tries++) {
        int number = ioctl(control, LOOP_CTL_GET_FREE);
        char name[32];

        if (number < 0)
            return error_set(err, errno, "cannot get a loop device: %m");
        snprintf(name, sizeof(name), "/dev/loop%d", number);

        AUTO_CLOSE int device = open(name, O_RDONLY | O_CLOEXEC);

        if (device < 0 || attach(device, fd) < 0) {
            if (errno == EBUSY || errno == ENXIO)
                continue;
            return error_set(err, errno, "cannot set up %s: %m", name);
        }
        if (mount(name, path, "squashfs", MS_RDONLY, NULL) < 0)
            return error_set(err, errno, "cannot mount %s as a squashfs with zstd: %m", name);
        return 0;
    }
    return error_set(err, EBUSY, "cannot get a loop device: others keep taking them");
}
