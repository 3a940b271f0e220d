/* `drover node discover`, `assign`, `forget` and `machines`. */
#include "base/error.h"
#include "base/table.h"
#include "base/text.h"
#include "base/xalloc.h"
#include "cli/drover/commands.h"
#include "cli/drover/node_info.h"
#include "proto/discovery.pb-c.h"

static int change(const ProtobufCMessage *request, struct error *err)
{
    AUTO_CLIENT struct client client = CLIENT_INIT;
    AUTO_MESSAGE Pb__DiscoveryChanged *changed = NULL;

    if (client_call(&client, request, &pb__discovery_changed__descriptor, &changed, err) < 0)
        return error_result(err);
    for (size_t i = 0; i < changed->n_notes; i++)
        puts(text_printable(changed->notes[i]));
    return 0;
}

static int discover(const struct invocation *call, struct error *err)
{
    Pb__DiscoveryOpen request = PB__DISCOVERY_OPEN__INIT;

    request.nodes = call->argv[0];
    request.drained = command_flag(call, "drained");
    request.cancel = command_flag(call, "cancel");
    return change(&request.base, err);
}

static int assign(const struct invocation *call, struct error *err)
{
    Pb__DiscoveryAssign request = PB__DISCOVERY_ASSIGN__INIT;

    request.node = call->argv[0];
    request.mac = (char *)(command_value(call, "mac") ?: "");
    request.serial = (char *)(command_value(call, "serial") ?: "");
    request.uuid = (char *)(command_value(call, "uuid") ?: "");
    if (!!*request.mac + !!*request.serial + !!*request.uuid != 1)
        return error_usage(err, "give one of --mac, --serial and --uuid");
    return change(&request.base, err);
}

static int forget(const struct invocation *call, struct error *err)
{
    Pb__DiscoveryForget request = PB__DISCOVERY_FORGET__INIT;

    if (strchr(call->argv[0], '@') &&
        command_confirm(call, "forget the machines of a whole group of nodes", err) < 0)
        return error_result(err);
    request.nodes = call->argv[0];
    return change(&request.base, err);
}

static json_t *machine_json(const Pb__Machine *machine)
{
    const Pb__MachineFacts *facts = machine->facts;

    return json_pack(
        "{s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o}", "node",
        json_text_or_null(machine->node), "mac", json_text_or_null(machine->mac), "found_by",
        json_text_or_null(machine->found_by), "serial", json_text_or_null(facts->serial), "uuid",
        json_text_or_null(facts->uuid), "model", json_text_or_null(facts->model), "cards",
        json_text_array(facts->cards, facts->n_cards), "port", json_text_or_null(machine->port),
        "switch", json_text_or_null(machine->port_switch), "seen_at",
        machine->seen_at ? json_integer(machine->seen_at) : json_null(), "note",
        json_text_or_null(machine->note));
}

static int fetch(struct client *client, const char *nodes, Pb__Machines **all, struct error *err)
{
    Pb__MachinesGet request = PB__MACHINES_GET__INIT;

    request.nodes = (char *)(nodes ?: "");
    return client_call(client, &request.base, &pb__machines__descriptor, all, err);
}

int node_machine_json(struct client *client, const char *node, json_t **out, struct error *err)
{
    AUTO_MESSAGE Pb__Machines *all = NULL;

    if (fetch(client, node, &all, err) < 0)
        return error_result(err);
    *out = all->n_machines ? machine_json(all->machines[0]) : json_null();
    return 0;
}

static void print_line(const char *label, const json_t *text)
{
    AUTO_FREE char *line = xstrdup(json_string_value(text) ?: "");

    if (*line)
        printf("%-9s %s\n", label, text_printable(line));
}

void node_machine_print(const json_t *machine)
{
    static const char *const lines[][2] = {
        { "MAC", "mac" },       { "Found by", "found_by" }, { "Model", "model" },
        { "Serial", "serial" }, { "UUID", "uuid" },         { "Switch", "switch" },
        { "Port", "port" },
    };
    const json_t *cards = json_object_get(machine, "cards");

    for (size_t i = 0; i < ARRAY_SIZE(lines); i++)
        print_line(lines[i][0], json_object_get(machine, lines[i][1]));
    for (size_t i = 0; i < json_array_size(cards); i++)
        print_line(i ? "" : "Cards", json_array_get(cards, i));
}

static void print_table(const Pb__Machines *all)
{
    AUTO_TABLE struct table table =
        table_new("NODE\tMAC\tFOUND BY\tSERIAL\tMODEL\tSWITCH\tPORT\tNOTE");

    for (size_t i = 0; i < all->n_machines; i++) {
        const Pb__Machine *machine = all->machines[i];
        const char *const cells[] = { machine->node,         machine->mac,
                                      machine->found_by,     machine->facts->serial,
                                      machine->facts->model, machine->port_switch,
                                      machine->port,         machine->note };

        for (size_t j = 0; j < ARRAY_SIZE(cells); j++)
            table_add(&table, "%s", cells[j]);
    }
    table_print(&table);
}

static int list(const struct invocation *call, struct error *err)
{
    AUTO_CLIENT struct client client = CLIENT_INIT;
    AUTO_MESSAGE Pb__Machines *all = NULL;

    if (fetch(&client, call->argv[0], &all, err) < 0)
        return error_result(err);
    if (!command_flag(call, "json")) {
        print_table(all);
        return 0;
    }

    json_t *array = json_array();

    for (size_t i = 0; i < all->n_machines; i++)
        json_array_append_new(array, machine_json(all->machines[i]));
    json_print(array);
    return 0;
}

const struct command node_discover_command = {
    .name = "discover",
    .usage = "NODES",
    .summary = "Give these names, in order, to the next unknown machines that boot\n"
               "It returns at once; 'drover node wait' follows them.",
    .example = "drover node discover 'n[001-016]' && drover power on --stagger 20000 'n[001-016]'",
    .options = COMMAND_OPTIONS({ "drained", NULL, "drain each, so that it takes no jobs yet", 0 },
                               { "cancel", NULL, "stop waiting for machines for these names", 0 }),
    .min_args = 1,
    .max_args = 1,
    .run = discover,
};

const struct command node_assign_command = {
    .name = "assign",
    .usage = "NODE",
    .summary = "Tie a name to a machine",
    .example = "drover node assign n007 --serial S4711X",
    .options = COMMAND_OPTIONS({ "mac", "MAC", "of the card that it boots from", 0 },
                               { "serial", "SERIAL", "its system serial number", 0 },
                               { "uuid", "UUID", "its SMBIOS UUID", 0 }),
    .min_args = 1,
    .max_args = 1,
    .run = assign,
};

const struct command node_forget_command = {
    .name = "forget",
    .usage = "NODES",
    .summary = "Free names from their machines, as for a new mainboard\n"
               "Each goes to the next new machine that boots. No running job is touched.",
    .example = "drover node forget n007 && drover power on n007",
    .options = COMMAND_OPTIONS(COMMAND_OPTION_YES),
    .min_args = 1,
    .max_args = 1,
    .run = forget,
};

const struct command node_machines_command = {
    .name = "machines",
    .usage = "[NODES]",
    .summary = "List which machine each node is, and the unknown machines that have asked",
    .example = "drover node machines --json",
    .options = COMMAND_OPTIONS(COMMAND_OPTION_JSON),
    .max_args = 1,
    .run = list,
};
