#include "base/error.h"
#include "base/fs.h"
#include "base/strbuf.h"
#include "base/strlist.h"
#include "base/text.h"
#include "base/xalloc.h"
#include "tests/fuzz/targets.h"

#include <glob.h>
#include <stdio.h>
#include <sys/mman.h>

void fuzz_run(const struct fuzz_target *target, const uint8_t *input, size_t size)
{
    AUTO_FREE void *copy =
        target->text ? xstrndup(size ? (const char *)input : "", size) : xmalloc(MAX(size, 1));

    if (target->text)
        target->text(copy);
    else
        target->bytes(size ? memcpy(copy, input, size) : copy, size);
}

void fuzz_fail(const char *condition)
{
    dprintf(STDERR_FILENO, "this does not hold: %s\n", condition);
    abort();
}

void fuzz_require_harmless(const char *text)
{
    for (const unsigned char *at = (const unsigned char *)text; *at; at++)
        FUZZ_REQUIRE(*at >= ' ' && *at != 0x7f && !(at[0] == 0xc2 && at[1] < 0xa0));
}

int fuzz_file(const void *bytes, size_t size, const char **path)
{
    static char name[32];
    static int fd = -1;

    close_fd(&fd);
    fd = memfd_create("input", MFD_CLOEXEC);
    FUZZ_REQUIRE(fd >= 0 && fs_write_all(fd, bytes, size) == 0 && lseek(fd, 0, SEEK_SET) == 0);
    snprintf(name, sizeof(name), "/proc/self/fd/%d", fd);
    if (path)
        *path = name;
    return fd;
}

char *fuzz_folder_new(void)
{
    char *folder = xstrdup("/tmp/drover-fuzz.XXXXXX");

    FUZZ_REQUIRE(mkdtemp(folder));
    return folder;
}

void fuzz_folder_add(const char *folder, const char *name, const char *text)
{
    AUTO_FREE char *path = xasprintf("%s/%s", folder, name);
    AUTO_FREE char *parent = xstrndup(path, strrchr(path, '/') - path);
    struct error err;

    FUZZ_REQUIRE(fs_make_dirs(parent, 0700, &err) == 0 &&
                 fs_replace(path, text, strlen(text), 0600, false, &err) == 0);
}

void fuzz_folder_remove(char **folder)
{
    struct error err;

    fs_remove_tree(*folder, &err);
    free(*folder);
}

bool fuzz_next_notice(uint8_t **bytes, size_t *size, const ProtobufCMessageDescriptor *const *types,
                      size_t n_types, struct frame *frame)
{
    const uint8_t *at = *bytes;

    if (*size < 2)
        return false;
    *frame = (struct frame){ .kind = FRAME_NOTICE, .body = at + 2, .size = MIN(at[1], *size - 2) };
    text_copy(frame->name, sizeof(frame->name), types[at[0] % n_types]->short_name);
    *bytes += 2 + frame->size;
    *size -= 2 + frame->size;
    return true;
}

static void unescape(const char *line, struct strbuf *out)
{
    for (char byte = 0; *line; line++) {
        if (*line != '\\' || !line[1]) {
            strbuf_putc(out, *line);
        } else if (*++line == 'x' && line[1] &&
                   text_from_hex((char[]){ line[1], line[2], 0 }, &byte, 1)) {
            strbuf_putc(out, byte);
            line += 2;
        } else {
            strbuf_puts(out, *line == 'n' ? "\n" : *line == 't' ? "\t" : (char[]){ *line, 0 });
        }
    }
}

static void read_whole(const char *path, struct strbuf *out)
{
    struct error err;

    if (fs_read(path, SIZE_MAX, out, &err) < 0)
        exit(error_report("fuzz", &err));
}

size_t fuzz_each_seed(const struct fuzz_target *target,
                      void (*visit)(const struct fuzz_target *target, const uint8_t *input,
                                    size_t size))
{
    AUTO_FREE char *path = xasprintf("tests/fuzz/seeds/%s", target->name);
    AUTO_STRBUF struct strbuf input = { 0 };
    AUTO_STRLIST struct strlist lines = { 0 };
    size_t count = 0;

    read_whole(path, &input);
    strlist_split(&lines, strbuf_text(&input), "\n");
    for (size_t i = 0; i < lines.count; i++) {
        AUTO(globfree) glob_t files = { 0 };

        if (lines.items[i][0] == '@')
            glob(lines.items[i] + 1, GLOB_NOCHECK, NULL, &files);
        for (size_t n = 0; n < MAX(files.gl_pathc, 1); n++, count++) {
            strbuf_truncate(&input, 0);
            if (files.gl_pathc)
                read_whole(files.gl_pathv[n], &input);
            else
                unescape(lines.items[i], &input);
            visit(target, (const uint8_t *)strbuf_text(&input), input.length);
        }
    }
    return count;
}
