#include "lab/kernel.h"

#include "base/fs.h"
#include "base/site.h"
#include "base/spawn.h"
#include "base/strbuf.h"
#include "base/text.h"
#include "base/units.h"
#include "base/xalloc.h"
#include "lab/child.h"

#include <fcntl.h>
#include <openssl/sha.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/mman.h>

#define MAX_KERNEL_SIZE (256 * MIB)
#define KVM_DEADLINE_MS 5000

/* From the x86 boot protocol. */
#define SETUP_SECTORS_AT 0x1f1
#define HEADER_MAGIC_AT 0x202
#define PAYLOAD_AT 0x248
#define SECTOR_SIZE 512

static int http_get(const char *url, struct strbuf *body, struct error *err)
{
    const struct spawn curl = { .argv = SPAWN_ARGV("curl", "--disable", "--silent", "--show-error",
                                                   "--fail", "--max-time", "120", "--url", url) };

    return spawn_capture(&curl, body, err);
}

int boot_script_fetch(const struct lab *lab, const struct node_config *node,
                      struct kexec_script *script, struct error *err)
{
    const struct interface_config *boot = node_boot_interface(node);
    AUTO_FREE char *url =
        xasprintf("http://%s:%d/boot/script?mac=%s&card=%s", ipv4_text(boot->network->head).text,
                  SITE_PORT_BOOT, boot->mac, lab_card(lab, node)->bus_id);
    AUTO_STRBUF struct strbuf text = { 0 };

    if (http_get(url, &text, err) < 0)
        return error_prefix(err, "the head gives no boot script for %s", node->name);
    if (kexec_parse_script(strbuf_text(&text), script, err) < 0)
        return error_prefix(err, "%s cannot boot", node->name);
    return 0;
}

int kernel_download(const struct lab *lab, const struct node_config *node, const char *stem,
                    struct boot_download *files, struct error *err)
{
    AUTO_KEXEC_SCRIPT struct kexec_script script = { 0 };
    AUTO_STRBUF struct strbuf kernel = { 0 }, initrd = { 0 };

    if (boot_script_fetch(lab, node, &script, err) < 0 ||
        http_get(script.kernel_url, &kernel, err) < 0)
        return error_result(err);
    for (size_t i = 0; i < script.initrd_urls.count; i++) {
        if (http_get(script.initrd_urls.items[i], &initrd, err) < 0)
            return error_result(err);
        strbuf_add(&initrd, "\0\0\0", -initrd.length % 4); /* each archive starts on a word */
    }
    boot_download_free(files);
    *files = (struct boot_download){ xasprintf("%s.kernel", stem), xasprintf("%s.initrd", stem),
                                     take_ptr(&script.arguments) };
    if (fs_replace(files->kernel, kernel.data, kernel.length, 0600, false, err) < 0)
        return error_result(err);
    return fs_replace(files->initrd, initrd.data, initrd.length, 0600, false, err);
}

void boot_download_free(struct boot_download *files)
{
    free(files->kernel);
    free(files->initrd);
    free(files->arguments);
}

static bool unpack_payload(const struct strbuf *image, struct strbuf *out)
{
    static const struct {
        const char *magic, *program;
        size_t trailer; /* the unpacked size, which only gzip has as a part of its format */
    } formats[] = { { "\3757zXZ", "xz", 4 },
                    { "(\265/\375", "zstd", 4 },
                    { "\037\213", "gzip", 0 } };
    struct {
        uint32_t offset, size;
    } payload;
    struct error ignored;

    if (image->length < PAYLOAD_AT + sizeof(payload) ||
        !starts_with(image->data + HEADER_MAGIC_AT, "HdrS"))
        return false;
    memcpy(&payload, image->data + PAYLOAD_AT, sizeof(payload));

    size_t start =
        (size_t)((uint8_t)image->data[SETUP_SECTORS_AT] + 1) * SECTOR_SIZE + payload.offset;
    AUTO_CLOSE int fd = memfd_create("payload", MFD_CLOEXEC);
    AUTO_FREE char *path = xasprintf("/proc/%d/fd/%d", getpid(), fd);

    if (fd < 0 || payload.size < SECTOR_SIZE || start + payload.size > image->length)
        return false;
    for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
        const struct spawn unpack = { .argv = SPAWN_ARGV(formats[i].program, "-dcf", path) };

        if (starts_with(image->data + start, formats[i].magic))
            return fs_write_all(fd, image->data + start, payload.size - formats[i].trailer) == 0 &&
                   spawn_capture(&unpack, out, &ignored) == 0;
    }
    return false;
}

/* QEMU starts an ELF kernel at the entry that this note, XEN_ELFNOTE_PHYS32_ENTRY, gives. */
static bool has_pvh_entry(const struct strbuf *elf)
{
    static const char note[] = "\x12\0\0\0Xen";

    return elf->length && memmem(elf->data, elf->length, note, sizeof(note));
}

/* Returns a descriptor that keeps other labs and machines from doing the same work at once. */
static int lock_cache(void)
{
    struct error ignored;

    fs_make_dirs(LAB_CACHE_DIR, 0755, &ignored);

    int fd = open(LAB_CACHE_DIR, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    if (fd >= 0)
        flock(fd, LOCK_EX);
    return fd;
}

char *kernel_unpack(const char *path)
{
    AUTO_STRBUF struct strbuf image = { 0 }, elf = { 0 };
    unsigned char digest[SHA256_DIGEST_LENGTH];
    char hex[2 * SHA256_DIGEST_LENGTH + 1];
    struct error ignored;

    if (fs_read(path, MAX_KERNEL_SIZE, &image, &ignored) < 0)
        return NULL;
    SHA256((const unsigned char *)image.data, image.length, digest);
    text_to_hex(digest, sizeof(digest), hex);

    AUTO_FREE char *cached = xasprintf(LAB_CACHE_DIR "/vmlinux-%s", hex);
    UNUSED AUTO_CLOSE int lock = lock_cache();

    if (!fs_exists(cached) && (!unpack_payload(&image, &elf) || !has_pvh_entry(&elf) ||
                               fs_replace(cached, elf.data, elf.length, 0644, true, &ignored) < 0))
        return NULL;
    return take_ptr(&cached);
}

/* With no root to mount, a kernel that runs panics at once, and that ends QEMU. */
static bool kernel_ends_under_kvm(const char *kernel)
{
    const int fds[] = { -1, -1, -1 };
    const struct spawn qemu = {
        .argv = SPAWN_ARGV(QEMU_PROGRAM, QEMU_BARE_OPTIONS, "-accel", "kvm", "-cpu", "host", "-smp",
                           "2", "-m", "256M", "-no-reboot", "-kernel", kernel, "-append",
                           "quiet cryptomgr.notests panic=-1"),
        .fds = fds,
        .n_fds = ARRAY_SIZE(fds),
    };
    struct error ignored;
    pid_t pid = spawn_start(&qemu, &ignored);

    if (pid > 0 && !child_await(pid, KVM_DEADLINE_MS))
        kill(pid, SIGKILL);
    return pid > 0 && spawn_wait(pid) == 0;
}

bool kernel_runs_under_kvm(const struct lab *lab, const struct node_config *node)
{
    AUTO_FREE char *boot_id = fs_read_line("/proc/sys/kernel/random/boot_id");
    AUTO_FREE char *stem = xasprintf("%s/run/kvm-probe", lab->dir);
    AUTO_BOOT_DOWNLOAD struct boot_download files = { 0 };
    struct error ignored;

    if (!boot_id || access("/dev/kvm", R_OK | W_OK) < 0)
        return false;

    UNUSED AUTO_CLOSE int lock = lock_cache();
    AUTO_FREE char *known = fs_read_line(LAB_CACHE_DIR "/kvm");

    if (known && starts_with(known, boot_id))
        return ends_with(known, " works");
    if (kernel_download(lab, node, stem, &files, &ignored) < 0)
        return false;

    bool works = kernel_ends_under_kvm(files.kernel);
    AUTO_FREE char *verdict = xasprintf("%s %s\n", boot_id, works ? "works" : "fails");

    fs_replace(LAB_CACHE_DIR "/kvm", verdict, strlen(verdict), 0644, false, &ignored);
    return works;
}
