/*
 *     probe matrix UID_WITH_JOB OTHER_UID
 *     probe empty UID_WITH_JOB
 *     probe pressure KIND UID
 *     probe send head|stranger|node|through-node|submit-host|through-submit-host UID NAME <BODY
 */
#include "base/fs.h"
#include "tests/probe/probe.h"

#include <stdio.h>

#define PATIENCE_MS 60000

static uid_t read_uid(const char *text)
{
    return strtoul(text, NULL, 10);
}

static int send_one(const char *way, uid_t uid, const char *name)
{
    static const char *const ways[] = { "head",         "stranger",    "node",
                                        "through-node", "submit-host", "through-submit-host" };
    AUTO_STRBUF struct strbuf body = { 0 };
    struct answer answer = { 0 };

    for (size_t i = 0; i < ARRAY_SIZE(ways); i++) {
        if (!streq(way, ways[i]) || fs_read_fd(STDIN_FILENO, WIRE_MAX_BODY, &body) < 0)
            continue;
        session_ask(&(struct sender){ way, i, uid }, name, body.data, body.length, PATIENCE_MS,
                    &answer);
        puts(strbuf_text(&answer.text));
        strbuf_free(&answer.text);
        return answer.code != 0;
    }
    return 2;
}

int main(int argc, char **argv)
{
    if (!fs_exists("/run/drover-lab")) {
        fputs("probe: this runs only inside a lab\n", stderr);
        return 2;
    }
    session_init();
    if (argc == 4 && streq(argv[1], "matrix"))
        return matrix_check(read_uid(argv[2]), read_uid(argv[3]));
    if (argc == 3 && streq(argv[1], "empty"))
        return matrix_send_empty(read_uid(argv[2]));
    if (argc == 4 && streq(argv[1], "pressure"))
        return pressure_apply(argv[2], read_uid(argv[3]));
    if (argc == 5 && streq(argv[1], "send"))
        return send_one(argv[2], read_uid(argv[3]), argv[4]);
    fputs("probe: wrong usage; see tests/probe/main.c\n", stderr);
    return 2;
}
