#include "base/error.h"
#include "base/fs.h"
#include "base/xalloc.h"
#include "head/images/internal.h"
#include "images/store/extract.h"

struct boot_files {
    const struct store *store;
    struct hash digest;
    char *label, *dir, *kernel, *kernel_path;
    struct extractor *extractor;
};

char *boot_files_path(const struct head *head, const struct image_version *version)
{
    return xasprintf("%s/boot/%s@%u", head->catalog->store.dir, version->name, version->version);
}

/* The copies are not synced, so a crash of the machine may have spoilt them. */
int boot_files_clear(const struct head *head, struct error *err)
{
    AUTO_FREE char *dir = xasprintf("%s/boot", head->catalog->store.dir);

    return fs_remove_tree(dir, err);
}

struct boot_files *boot_files_new(struct head *head, const struct image_version *image)
{
    struct boot_files *files = xmalloc(sizeof(*files));

    *files = (struct boot_files){
        .store = &head->catalog->store,
        .digest = version_digest(image),
        .label = xasprintf("%s@%u", image->name, image->version),
        .dir = boot_files_path(head, image),
        .kernel = xstrdup(image->kernel),
        .kernel_path = xstrdup(image->kernel_path),
    };
    return files;
}

void boot_files_free(struct boot_files *files)
{
    if (!files)
        return;
    extractor_free(files->extractor);
    free(files->label);
    free(files->dir);
    free(files->kernel);
    free(files->kernel_path);
    free(files);
}

const char *boot_files_dir(const struct boot_files *files)
{
    return files->dir;
}

int boot_files_prepare(struct boot_files *files, struct error *err)
{
    if ((!files->extractor &&
         extractor_open(files->store, &files->digest, files->dir, &files->extractor, err) < 0) ||
        extract_kernel(files->extractor, files->kernel_path, files->kernel, err) < 0)
        return error_prefix(err, "image %s", files->label);
    return 0;
}

int boot_files_fetch(struct boot_files *files, const char *path, struct error *err)
{
    if (extract_path(files->extractor, path, err) < 0)
        return error_prefix(err, "image %s", files->label);
    return 0;
}
