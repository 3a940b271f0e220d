/* From tars and layers to a squashfs, and back out of the store. */
#include "images/source/pack.h"
#include "images/source/read.h"
#include "images/squash/kernel.h"
#include "images/store/extract.h"
#include "tests/unit/images/fixture.h"

#include <archive.h>
#include <archive_entry.h>
#include <signal.h>

/* "a/" is a folder, "a>b" a link and "a=b" a hard link. Any other is a file that holds its name. */
static void add_entry(struct archive *tar, char *item)
{
    struct archive_entry *entry = archive_entry_new();
    char *target = item + strcspn(item, ">="), kind = *target;

    if (kind)
        *target++ = '\0';
    archive_entry_copy_pathname(entry, item);
    archive_entry_set_mode(entry, 0755 | (kind == '>'            ? S_IFLNK
                                          : ends_with(item, "/") ? S_IFDIR
                                                                 : S_IFREG));
    if (kind == '>')
        archive_entry_copy_symlink(entry, target);
    else if (kind == '=')
        archive_entry_copy_hardlink(entry, target);
    archive_entry_set_size(entry, kind || ends_with(item, "/") ? 0 : (la_int64_t)strlen(item));
    assert_int_equal(archive_write_header(tar, entry), ARCHIVE_OK);
    archive_write_data(tar, item, archive_entry_size(entry));
    archive_entry_free(entry);
}

static int make_tar(const char *items)
{
    AUTO_STRLIST struct strlist list = { 0 };
    struct archive *tar = archive_write_new();
    int fd = file_with("", 0);

    strlist_split(&list, items, " ");
    archive_write_set_format_pax_restricted(tar);
    archive_write_open_fd(tar, fd);
    for (size_t i = 0; i < list.count; i++)
        add_entry(tar, list.items[i]);
    archive_write_free(tar);
    lseek(fd, 0, SEEK_SET);
    return fd;
}

/* Layers are separated by '|'. */
static int pack_layers(const char *layers)
{
    AUTO_STRLIST struct strlist list = { 0 };
    AUTO_TREE struct tree tree = tree_new();
    int packed = file_with("", 0);
    struct error err;

    strlist_split(&list, layers, "|");
    for (size_t i = 0; i < list.count; i++) {
        AUTO_CLOSE int fd = make_tar(list.items[i]);

        assert_ok(read_layer(&tree, fd, &err), &err);
    }
    assert_ok(pack_tree(&tree, packed, &err), &err);
    return packed;
}

static void layers_flatten_to_the_same_bytes_as_one_tar(UNUSED void **state)
{
    static const struct {
        const char *layers, *flat;
    } cases[] = {
        { "b a d/y d/x", "a b d/ d/x d/y" },
        { "/a ./b d//./c", "/a ./b d/ d//./c" },
        { "a d/x d/e/y | .wh.d", "a" },
        { "d/x d/e/y | d/z d/e/w d/.wh..wh..opq", "d/z d/e/w" },
        { "a | b .wh.b .wh.never gone/.wh.never", "a b" },
        { "usr/x lib>usr | lib/.wh..wh..opq lib/y", "usr/x lib/y" },
        { "usr/x usr/y lib>/usr | lib/.wh.x", "usr/y lib>/usr" },
        { "a | b=a", "a b=a" },
        { "d/x | d", "d" },
        { "d | d/ d/x", "d/x" },
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AUTO_CLOSE int layered = pack_layers(cases[i].layers);
        AUTO_CLOSE int flat = pack_layers(cases[i].flat);
        struct hash a, b;

        assert_int_equal(hash_of_file(layered, &a) | hash_of_file(flat, &b), 0);
        if (!hash_equal(&a, &b))
            fail_msg("'%s' is not '%s'", cases[i].layers, cases[i].flat);
    }
}

static void expect_file(struct squash *squash, const char *path, const char *content)
{
    AUTO_STRBUF struct strbuf bytes = { 0 };
    struct error err;

    assert_ok(squash_read(squash, path, 100, &bytes, &err), &err);
    assert_string_equal(bytes.data, content);
}

static void links_stay_inside_the_image(UNUSED void **state)
{
    AUTO_CLOSE int fd = pack_layers("up>../../.. up/etc/x a b=a loop>loop | .wh.a");
    AUTO_SQUASH struct squash *squash = NULL;
    struct squash_entry entry;
    struct error err;

    assert_ok(squash_open_fd(fd, &squash, &err), &err);
    expect_file(squash, "etc/x", "up/etc/x");
    expect_file(squash, "up/up/etc/../b", "a");
    assert_int_equal(squash_stat(squash, "loop", &entry, &err), -ENOENT);
}

static void bad_tars_are_refused_with_a_reason(UNUSED void **state)
{
    static const struct {
        const char *items;
        off_t cut_at;
        const char *reason;
    } cases[] = {
        { "a ../b", 0, "'../b' has '..'" },
        { "a b=d/../a", 0, "has '..'" },
        { "b=a", 0, "not an earlier file" },
        { "d/ b=d", 0, "not an earlier file" },
        { "a a/b", 0, "not a folder" },
        { "l>l l/x", 0, "not a folder" },
        { ".>x", 0, "the root" },
        { "", 0, "empty" },
        { "a b", 1024, "no end mark" },
        { "a b", 1100, "cut off" },
        { "a b", 1536, "cut off" },
        { "a b", 100, "not a tar" },
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AUTO_CLOSE int fd = make_tar(cases[i].items);
        AUTO_TREE struct tree tree = tree_new();
        struct error err = { 0 };

        assert_true(!cases[i].cut_at || ftruncate(fd, cases[i].cut_at) == 0);
        if (read_tar(&tree, fd, &err) == 0 || !strstr(err.cause, cases[i].reason))
            fail_msg("case %zu, '%s', gave '%s'", i, cases[i].items, err.cause);
    }
}

static void the_kernel_is_found_in_each_layout(UNUSED void **state)
{
    static const struct {
        const char *items, *wanted, *release, *path;
    } cases[] = {
        { "lib>usr/lib usr/lib/modules/6.1.0-9/ usr/lib/modules/6.1.0-10/ boot/vmlinuz-6.1.0-9 "
          "boot/vmlinuz-6.1.0-10 boot/vmlinuz>vmlinuz-6.1.0-9 boot/vmlinuz-7.0",
          NULL, "6.1.0-10", "boot/vmlinuz-6.1.0-10" },
        { "boot/vmlinuz-6.1 boot/vmlinuz-6.2", "6.1", "6.1", "boot/vmlinuz-6.1" },
        { "usr/lib/modules/5.14.0-70.el9_7.0.3/vmlinuz usr/lib/modules/5.14.0-611.el9/vmlinuz "
          "boot/vmlinuz-0-rescue-ab",
          NULL, "5.14.0-611.el9", "usr/lib/modules/5.14.0-611.el9/vmlinuz" },
        { "boot/vmlinuz-6.4-default>/usr/k usr/k lib/modules/6.4-default/", NULL, "6.4-default",
          "boot/vmlinuz-6.4-default" },
        { "boot/vmlinuz-lts lib/modules/6.6.1-0-lts/ lib/modules/6.7.0-0-virt/", NULL,
          "6.6.1-0-lts", "boot/vmlinuz-lts" },
        { "boot/vmlinuz lib/modules/6.9/", NULL, "6.9", "boot/vmlinuz" },
        { "boot/vmlinuz-6.1>gone boot/config-6.1 lib/modules/6.1/", NULL, "", "" },
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AUTO_CLOSE int fd = pack_layers(cases[i].items);
        AUTO_SQUASH struct squash *squash = NULL;
        struct kernel kernel;
        struct error err;

        assert_ok(squash_open_fd(fd, &squash, &err), &err);
        assert_ok(kernel_find(squash, cases[i].wanted, &kernel, &err), &err);
        assert_string_equal(kernel.release, cases[i].release);
        assert_string_equal(kernel.path, cases[i].path);
        assert_int_equal(kernel_find(squash, "1.0", &kernel, &err), -ENOENT);
    }
}

static void expect_copy(const char *dir, const char *path, const char *content)
{
    AUTO_FREE char *full = xasprintf("%s/%s", dir, path);
    AUTO_FREE char *text = fs_read_line(full);

    assert_string_equal(text ? text : "absent", content);
}

static void boot_files_are_copied_as_they_are_asked_for(UNUSED void **state)
{
    AUTO_SCRATCH_DIR struct scratch_dir dir = { 0 };
    AUTO_CLOSE int fd = pack_layers("boot/k usr/lib/modules/1/modules.dep usr/lib/modules/1/a.ko "
                                    "usr/lib/firmware/d/real usr/lib/firmware/d/up>.. "
                                    "usr/lib/firmware/out>/etc/passwd usr/lib/firmware/l>d/real");
    struct extractor *extractor = NULL;
    struct ingested ingested;
    struct error err;

    assert_ok(scratch_dir_make(&dir, &err), &err);

    const struct store store = { .dir = dir.path };
    off_t size = lseek(fd, 0, SEEK_END);

    lseek(fd, 0, SEEK_SET);
    assert_ok(ingest_image(&store, fd, size, &ingested, &err), &err);
    assert_ok(extractor_open(&store, &ingested.digest, dir.path, &extractor, &err), &err);
    assert_ok(extract_kernel(extractor, "boot/k", "1", &err), &err);
    expect_copy(dir.path, "vmlinuz", "boot/k");
    expect_copy(dir.path, "lib/modules/1/modules.dep", "usr/lib/modules/1/modules.dep");
    expect_copy(dir.path, "lib/modules/1/a.ko", "absent");
    assert_ok(extract_path(extractor, "lib/firmware", &err), &err);
    expect_copy(dir.path, "lib/firmware/l", "usr/lib/firmware/d/real");
    expect_copy(dir.path, "lib/firmware/out", "absent");
    assert_int_equal(extract_path(extractor, "lib/modules/1/b.ko", &err), -ENOENT);
    assert_int_equal(extract_path(extractor, "../boot/k", &err), -ENOENT);
    extractor_free(extractor);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(layers_flatten_to_the_same_bytes_as_one_tar),
        cmocka_unit_test(links_stay_inside_the_image),
        cmocka_unit_test(bad_tars_are_refused_with_a_reason),
        cmocka_unit_test(the_kernel_is_found_in_each_layout),
        cmocka_unit_test(boot_files_are_copied_as_they_are_asked_for),
    };

    signal(SIGPIPE, SIG_IGN);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
