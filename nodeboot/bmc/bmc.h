/* One BMC, through either protocol. Every call blocks, and gives up by itself. */
#pragma once
#include "base/error.h"
#include "base/strlist.h"
#include "proto/power.pb-c.h"

enum bmc_state { BMC_OFF, BMC_ON, BMC_CHANGING };

struct bmc {
    const Pb__BmcCall *call;
    unsigned cipher; /* IPMI's, once it has worked */
    struct redfish *redfish;
};

struct bmc_protocol {
    int (*get_state)(struct bmc *bmc, struct error *err); /* an enum bmc_state */
    int (*set_power)(struct bmc *bmc, bool on, struct error *err);
    int (*set_boot_device)(struct bmc *bmc, struct error *err);
};

extern const struct bmc_protocol ipmi_protocol, redfish_protocol;

/* How to run ipmitool, up to its command. The password is in `env` only. */
void ipmi_command_line(const struct bmc *bmc, struct strlist *argv, struct strlist *env);
int ipmi_end_console(struct bmc *bmc, struct error *err);

/* Answers the call on the socket `fd`, and then joins that to the serial line until either ends. */
int console_serve(struct bmc *bmc, int fd, struct error *err);
