#include "launch/relay/lines.h"
#include "launch/relay/tree.h"
#include "tests/unit/test.h"

/* Counts each node that is reached, and returns how many levels there are. */
static unsigned walk(struct span span, unsigned *reached)
{
    struct span parts[TREE_FAN_OUT];
    size_t count = tree_split(span, parts);
    unsigned levels = 0;

    for (size_t i = 0; i < count; i++) {
        unsigned below = walk((struct span){ parts[i].first + 1, parts[i].end }, reached);

        reached[parts[i].first]++;
        levels = MAX(levels, below + 1);
    }
    return levels;
}

static void a_tree_reaches_each_node_once_in_few_levels(UNUSED void **state)
{
    static const unsigned cases[][2] = { { 0, 0 },  { 1, 1 },  { 8, 1 },   { 9, 2 },
                                         { 72, 2 }, { 73, 3 }, { 200, 3 }, { 4000, 4 } };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        unsigned reached[4001] = { 0 }, size = cases[i][0];

        assert_int_equal(walk((struct span){ 0, size }, reached), cases[i][1]);
        for (unsigned node = 0; node <= size; node++)
            assert_int_equal(reached[node], node < size);
    }
}

static void add(struct lines *lines, const char *text, struct strbuf *out)
{
    lines_add(lines, text, strlen(text), out);
}

static void lines_come_whole_and_labelled(UNUSED void **state)
{
    AUTO_STRBUF struct strbuf out = { 0 };
    struct lines lines = { 0 };

    lines_set_label(&lines, 3, 11);
    add(&lines, "on", &out);
    assert_int_equal(out.length, 0);
    add(&lines, "e\n\ntwo\nthr", &out);
    assert_string_equal(out.data, " 3: one\n 3: \n 3: two\n");
    lines_finish(&lines, &out);
    assert_string_equal(out.data, " 3: one\n 3: \n 3: two\n 3: thr\n");
}

static void unbuffered_lines_come_at_once_with_one_label(UNUSED void **state)
{
    AUTO_STRBUF struct strbuf out = { 0 };
    struct lines lines = { .unbuffered = true };

    lines_set_label(&lines, 9, 10);
    add(&lines, "a", &out);
    assert_string_equal(out.data, "9: a");
    add(&lines, "b\nc\n", &out);
    lines_finish(&lines, &out);
    assert_string_equal(out.data, "9: ab\n9: c\n");
}

static void binary_output_is_unchanged_and_not_hoarded(UNUSED void **state)
{
    AUTO_STRBUF struct strbuf in = { 0 };
    AUTO_STRBUF struct strbuf out = { 0 };
    struct lines lines = { 0 };
    char block[1000];

    for (size_t i = 0; i < 500; i++) {
        memset(block, i % 7, sizeof(block));
        block[500] = i % 200 ? '\xff' : '\n';
        strbuf_add(&in, block, sizeof(block));
        lines_add(&lines, block, sizeof(block), &out);
        assert_in_range(in.length - out.length, 0, LINES_MAX_HELD);
    }
    lines_finish(&lines, &out);
    assert_int_equal(out.length, in.length);
    assert_memory_equal(out.data, in.data, in.length);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_tree_reaches_each_node_once_in_few_levels),
        cmocka_unit_test(lines_come_whole_and_labelled),
        cmocka_unit_test(unbuffered_lines_come_at_once_with_one_label),
        cmocka_unit_test(binary_output_is_unchanged_and_not_hoarded),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
