#include "agent/network/record.h"

#include "base/error.h"
#include "base/fs.h"
#include "base/site.h"
#include "base/strbuf.h"
#include "proto/wire.h"

#define RECORD_PATH SITE_AGENT_DIR "/network"
#define OPEN_PATH SITE_AGENT_DIR "/network.changing"

Pb__NetworkSetup *network_record_load(void)
{
    AUTO_STRBUF struct strbuf bytes = { 0 };
    Pb__NetworkSetup *setup = NULL;
    struct error absent;

    if (fs_read(RECORD_PATH, WIRE_MAX_BODY, &bytes, &absent) == 0)
        message_unpack(&pb__network_setup__descriptor, bytes.data, bytes.length, &setup, &absent);
    return setup;
}

int network_record_begin(struct error *err)
{
    return fs_replace(OPEN_PATH, "", 0, 0600, false, err);
}

int network_record_end(const Pb__NetworkSetup *in_force, struct error *err)
{
    AUTO_STRBUF struct strbuf bytes = { 0 };

    if (in_force) {
        message_pack(&in_force->base, &bytes);
        if (fs_replace(RECORD_PATH, bytes.data, bytes.length, 0600, false, err) < 0)
            return error_result(err);
    }
    return fs_remove_tree(OPEN_PATH, err);
}

bool network_record_is_open(void)
{
    return fs_exists(OPEN_PATH);
}
