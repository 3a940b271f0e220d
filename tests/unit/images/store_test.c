#include "base/units.h"
#include "images/name.h"
#include "images/store/chunker.h"
#include "tests/unit/images/fixture.h"

#define IMAGE_SIZE (4 * MIB)

static int make_store(void **state)
{
    static struct scratch_dir dir;
    struct error err;

    *state = &dir;
    return scratch_dir_make(&dir, &err);
}

static int remove_store(void **state)
{
    scratch_dir_remove(*state);
    return 0;
}

static struct store store_of(void **state)
{
    return (struct store){ .dir = ((struct scratch_dir *)*state)->path };
}

static void the_digest_of_given_bytes_never_changes(void **state)
{
    struct store store = store_of(state);
    AUTO_FREE uint8_t *bytes = noise(IMAGE_SIZE, 1);
    struct ingested ingested = store_bytes(&store, bytes, IMAGE_SIZE);
    AUTO_MANIFEST struct manifest manifest = { 0 };
    struct error err;

    assert_string_equal(hash_text(&ingested.digest).text,
                        "a10428cf0df6f2b247cb60659373b32c98a4718113d5d60095cb543e24981ac4");
    assert_ok(store_load_manifest(&store, &ingested.digest, &manifest, &err), &err);
    assert_int_equal(manifest.size, IMAGE_SIZE);
    assert_in_range(IMAGE_SIZE / manifest.count, 56 * KIB, 76 * KIB);
    assert_int_equal(store_bytes(&store, bytes, IMAGE_SIZE).new_bytes, 0);
}

static void an_insertion_adds_only_the_chunks_around_it(void **state)
{
    struct store store = store_of(state);
    AUTO_FREE uint8_t *bytes = noise(IMAGE_SIZE, 1);

    store_bytes(&store, bytes, IMAGE_SIZE);
    memmove(bytes + MIB + 7, bytes + MIB, IMAGE_SIZE - MIB - 7);
    assert_in_range(store_bytes(&store, bytes, IMAGE_SIZE).new_bytes, 1, CHUNK_MAX_SIZE);
}

static void bytes_with_no_cut_give_the_largest_chunk(UNUSED void **state)
{
    AUTO_FREE uint8_t *zeros = xcalloc(1, MIB);

    assert_int_equal(chunker_cut(zeros, MIB), CHUNK_MAX_SIZE);
    assert_int_equal(chunker_cut(zeros, 5), 5);
}

static void remember(const struct hash *hash, void *last)
{
    *(struct hash *)last = *hash;
}

static void a_damaged_chunk_is_refused_until_it_is_imported_again(void **state)
{
    struct hash reported = { 0 };
    struct store store = { store_of(state).dir, remember, &reported };
    AUTO_FREE uint8_t *bytes = noise(IMAGE_SIZE, 1);
    struct hash first = hash_of(bytes, chunker_cut(bytes, IMAGE_SIZE));
    AUTO_STRBUF struct strbuf read = { 0 };
    struct error err;

    store_bytes(&store, bytes, IMAGE_SIZE);
    damage_chunk(&store, &first);
    assert_int_equal(store_read_chunk(&store, &first, &read, &err), -EBADMSG);
    assert_contains(err.cause, hash_text(&first).text);
    assert_true(hash_equal(&reported, &first));
    assert_int_equal(store_bytes(&store, bytes, IMAGE_SIZE).repaired_chunks, 1);
    assert_ok(store_read_chunk(&store, &first, &read, &err), &err);
    assert_memory_equal(read.data, bytes, read.length);
}

static void an_import_that_is_cut_off_leaves_nothing(void **state)
{
    struct store store = store_of(state);
    AUTO_FREE uint8_t *bytes = noise(2 * IMAGE_SIZE, 1);
    AUTO_CLOSE int fd = file_with(bytes, 2 * IMAGE_SIZE);
    AUTO_FREE char *chunks = xasprintf("%s/chunks", store.dir);
    struct ingested ingested;
    struct error err;

    assert_int_equal(ingest_image(&store, fd, 3 * IMAGE_SIZE, &ingested, &err), -EPIPE);
    assert_contains(err.cause, "cut off");
    assert_int_not_equal(ingested.new_bytes, 0);
    assert_int_equal(rmdir(chunks), 0);
    assert_int_equal(rmdir(store.dir), 0);
}

static void collecting_keeps_what_an_image_shares(void **state)
{
    struct store store = store_of(state);
    AUTO_FREE uint8_t *bytes = noise(IMAGE_SIZE, 1);
    struct ingested kept = store_bytes(&store, bytes, IMAGE_SIZE / 2);
    struct ingested dropped = store_bytes(&store, bytes, IMAGE_SIZE);
    struct store_freed freed = { 0 };
    struct error err;

    assert_ok(store_collect(&store, &kept.digest, 1, &freed, &err), &err);
    assert_int_equal(freed.bytes, dropped.new_bytes);
    assert_int_equal(store_bytes(&store, bytes, IMAGE_SIZE / 2).new_bytes, 0);

    freed.bytes = 0;
    damage_chunk(&store, &kept.digest);
    assert_int_equal(store_collect(&store, &kept.digest, 1, &freed, &err), -EBADMSG);
    assert_int_equal(freed.bytes, 0);
}

static void a_manifest_is_read_only_if_it_is_whole(UNUSED void **state)
{
    AUTO_MANIFEST struct manifest manifest = { 0 };
    AUTO_STRBUF struct strbuf bytes = { 0 };
    struct hash hash = hash_of("", 0);
    struct error err;

    manifest_add(&manifest, &hash, 10);
    manifest_add(&manifest, &hash, CHUNK_MAX_SIZE + 1);
    assert_ptr_equal(manifest_find(&manifest, 9), &manifest.chunks[0]);
    assert_ptr_equal(manifest_find(&manifest, 10), &manifest.chunks[1]);
    manifest_encode(&manifest, &bytes);
    for (size_t size = 0; size <= bytes.length; size++) {
        AUTO_MANIFEST struct manifest decoded = { 0 };

        assert_int_equal(manifest_decode(bytes.data, size, &decoded, &err),
                         size == 8 + 36 ? 0 : -EBADMSG);
    }
}

static void names_and_versions_are_parsed_strictly(UNUSED void **state)
{
    static const char *const bad[] = { "",    "@1", "a@", "a@0", "a@1@2",
                                       "a/b", "..", "-a", "a b", "a@4294967296" };
    char name[IMAGE_NAME_SIZE];
    uint32_t version = 0;
    struct error err;

    assert_ok(image_parse_ref("rocky-9.4@12", name, &version, &err), &err);
    assert_string_equal(name, "rocky-9.4");
    assert_int_equal(version, 12);
    for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
        if (image_parse_ref(bad[i], name, &version, &err) != -EINVAL)
            fail_msg("'%s' was accepted", bad[i]);
    }
}

#define STORE_TEST(test) cmocka_unit_test_setup_teardown(test, make_store, remove_store)

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORE_TEST(the_digest_of_given_bytes_never_changes),
        STORE_TEST(an_insertion_adds_only_the_chunks_around_it),
        STORE_TEST(a_damaged_chunk_is_refused_until_it_is_imported_again),
        STORE_TEST(an_import_that_is_cut_off_leaves_nothing),
        STORE_TEST(collecting_keeps_what_an_image_shares),
        cmocka_unit_test(bytes_with_no_cut_give_the_largest_chunk),
        cmocka_unit_test(a_manifest_is_read_only_if_it_is_whole),
        cmocka_unit_test(names_and_versions_are_parsed_strictly),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
