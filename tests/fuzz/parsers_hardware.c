/* The parsers of what BMCs, RDMA ports and the ends of a link test say. */
#include "agent/network/linktest.h"
#include "base/fs.h"
#include "base/xalloc.h"
#include "nodeboot/bmc/ipmi_reply.h"
#include "nodeboot/bmc/redfish_reply.h"
#include "proto/fields.h"
#include "rdma/linktest/linktest.h"
#include "rdma/ports.h"
#include "tests/fuzz/parsers.h"

#include <sys/mman.h>
#include <sys/socket.h>

#define MAX_CONVERSATION 16384 /* a socket holds that much */

static struct error err;

static void require_harmless_error(void)
{
    fuzz_require_harmless(err.cause);
    fuzz_require_harmless(err.hint);
}

void fuzz_ipmitool(char *text)
{
    if (ipmi_reply_state("bmc", text, &err) < 0)
        require_harmless_error();
}

/* The one answer stands for each resource in turn. */
void fuzz_redfish(uint8_t *bytes, size_t size)
{
    json_auto_t *answer = json_loadb((char *)bytes, size, 0, NULL);
    Pb__BmcCall call = PB__BMC_CALL__INIT;

    call.password = "hunter2";
    for (int second = 0; second <= 1; second++) {
        AUTO_FREE char *path = NULL;
        struct redfish_reset reset;

        call.system = second ? "2" : "";
        if (redfish_reply_system(&call, answer, &path, &err) < 0)
            require_harmless_error();
        if (redfish_reply_reset(&call, answer, second, &reset, &err) > 0)
            FUZZ_REQUIRE(reset.path && reset.type);
    }
    redfish_reply_state(&call, answer, &err);
    FUZZ_REQUIRE(redfish_reply_explain(&call, 400, "/", answer, &err) < 0);
    FUZZ_REQUIRE(!strstr(err.cause, call.password) && !strstr(err.hint, call.password));
    require_harmless_error();
}

void fuzz_rdma_port(char *text)
{
    struct rdma_port port = { 0 };

    rdma_port_parse(text, text, &port);
    FUZZ_REQUIRE(port.gbps >= 0);
    rdma_check_state(&port, &err);
}

static void watch_nothing(UNUSED uint64_t duration_ms)
{
}

/* All that a caller sends. The replies are not read, so a long test ends on a full socket. */
void fuzz_link_test(uint8_t *bytes, size_t size)
{
    struct end end = { .transport = &tcp_transport, .watch = watch_nothing };
    int ends[2];

    FUZZ_REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) == 0);
    FUZZ_REQUIRE(fs_write_all(ends[1], bytes, MIN(size, MAX_CONVERSATION)) == 0);
    shutdown(ends[1], SHUT_WR);
    end.fd = ends[0];
    linktest_serve(&end, "", &err);
    if (end.in)
        munmap(end.out, 2 * (end.in - end.out));
    close(ends[0]);
    close(ends[1]);
}

void fuzz_link_test_output(char *text)
{
    AUTO_MESSAGE Pb__LinkTestResult *result = message_new(&pb__link_test_result__descriptor);

    linktest_read_output(text, 0, result, &err);
}
