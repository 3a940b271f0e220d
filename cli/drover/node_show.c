/* `drover node show`: everything about one node. */
#include "base/error.h"
#include "base/table.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/drover/commands.h"
#include "cli/drover/node_health.h"
#include "cli/drover/node_info.h"
#include "gpu/describe.h"

#include <time.h>

static const char *stage_state(const Pb__BootStage *stage)
{
    if (stage->state == PB__BOOT_STAGE__STATE__DONE)
        return "done";
    return stage->state == PB__BOOT_STAGE__STATE__FAILED ? "failed" : "running";
}

static json_t *hardware_json(const Pb__Hardware *hardware)
{
    if (!hardware)
        return json_null();

    json_t *object = json_pack(
        "{s:I, s:I, s:I, s:I, s:I, s:I, s:I, s:o, s:o}", "cores", (json_int_t)hardware->cores,
        "threads_per_core", (json_int_t)hardware->threads_per_core, "sockets",
        (json_int_t)hardware->sockets, "numa_nodes", (json_int_t)hardware->numa_nodes, "memory_mib",
        (json_int_t)hardware->memory_mib, "job_memory_mib", (json_int_t)hardware->job_memory_mib,
        "gpus", (json_int_t)hardware->gpus, "cpu_model", json_text_or_null(hardware->cpu_model),
        "kernel", json_text_or_null(hardware->kernel));

    gpu_inventory_json(hardware->gpu_inventory, object);
    return object;
}

static json_t *stage_json(const Pb__BootStage *stage)
{
    bool over = stage->state != PB__BOOT_STAGE__STATE__RUNNING;

    return json_pack("{s:o, s:s, s:I, s:o, s:o}", "stage", json_text(stage->name), "state",
                     stage_state(stage), "start_ms", (json_int_t)stage->start_ms, "end_ms",
                     over ? json_integer((json_int_t)stage->end_ms) : json_null(), "detail",
                     json_text_or_null(stage->detail));
}

static void print_json(const Pb__NodeDetail *detail, json_t *machine)
{
    json_t *object = node_info_json(detail->info);
    json_t *settings = json_array(), *events = json_array(), *timeline = json_array();

    for (size_t i = 0; i < detail->n_settings; i++)
        json_array_append_new(settings, json_pack("{s:o, s:o, s:o}", "key",
                                                  json_text(detail->settings[i]->key), "value",
                                                  json_text(detail->settings[i]->value), "origin",
                                                  json_text(detail->settings[i]->origin)));
    for (size_t i = 0; i < detail->n_events; i++)
        json_array_append_new(events,
                              json_pack("{s:o, s:I}", "event", json_text(detail->events[i]->name),
                                        "time_ms", (json_int_t)detail->events[i]->time_ms));
    for (size_t i = 0; i < detail->status->n_stages; i++)
        json_array_append_new(timeline, stage_json(detail->status->stages[i]));
    json_object_set(object, "machine", machine);
    json_object_set_new(object, "settings", settings);
    json_object_set_new(object, "hardware", hardware_json(detail->status->hardware));
    json_object_set_new(object, "checks", node_checks_json(detail->health));
    json_object_set_new(object, "boot_events", events);
    json_object_set_new(object, "timeline", timeline);
    json_print(object);
}

static void print_summary(const Pb__NodeInfo *node, const Pb__Hardware *hardware)
{
    AUTO_FREE char *state = node_info_state(node);
    AUTO_FREE char *image = node_info_image(node);
    AUTO_FREE char *reason = node_info_reason(node);

    printf("Node      %s at %s\n", node->name, node->address);
    printf("State     %s for %s%s%s\n", state,
           units_duration(MAX(time(NULL) - node->state_since, 0)).text, *reason ? ": " : "",
           reason);
    printf("Image     %s\n", *image ? image : "none");
    if (node->boot_id[0])
        printf("Boot id   %s\n", text_printable(node->boot_id));
    if (!hardware)
        return;
    printf("Kernel    %s\n", text_printable(hardware->kernel));
    printf("Hardware  %u core%s of %u thread%s, %u socket%s, %u NUMA node%s, %u GPU%s\n",
           hardware->cores, plural(hardware->cores), hardware->threads_per_core,
           plural(hardware->threads_per_core), hardware->sockets, plural(hardware->sockets),
           hardware->numa_nodes, plural(hardware->numa_nodes), hardware->gpus,
           plural(hardware->gpus));
    if (hardware->cpu_model[0])
        printf("Processor %s\n", text_printable(hardware->cpu_model));
    printf("Memory    %s, of which %s is free for jobs\n",
           units_size(hardware->memory_mib * MIB).text,
           units_size(hardware->job_memory_mib * MIB).text);
    gpu_inventory_print(hardware->gpu_inventory);
}

static void print_settings(const Pb__NodeDetail *detail)
{
    AUTO_TABLE struct table table = table_new("SETTING\tFROM\tVALUE");

    for (size_t i = 0; i < detail->n_settings; i++) {
        table_add(&table, "%s", detail->settings[i]->key);
        table_add(&table, "%s", detail->settings[i]->origin);
        table_add(&table, "%s", detail->settings[i]->value);
    }
    putchar('\n');
    table_print(&table);
}

static void print_timeline(const Pb__NodeDetail *detail)
{
    AUTO_TABLE struct table events = table_new("SEEN BY THE HEAD\tAFTER");
    AUTO_TABLE struct table stages = table_new("STAGE\tUPTIME\tTOOK\tSTATE\tDETAIL");

    for (size_t i = 0; i < detail->n_events; i++) {
        table_add(&events, "%s", detail->events[i]->name);
        table_add(&events, "%.2f s",
                  (detail->events[i]->time_ms - detail->events[0]->time_ms) / 1e3);
    }
    for (size_t i = 0; i < detail->status->n_stages; i++) {
        const Pb__BootStage *stage = detail->status->stages[i];

        table_add(&stages, "%s", stage->name);
        table_add(&stages, "%.2f s", stage->start_ms / 1e3);
        if (stage->state == PB__BOOT_STAGE__STATE__RUNNING)
            table_add(&stages, "-");
        else
            table_add(&stages, "%.2f s", (stage->end_ms - stage->start_ms) / 1e3);
        table_add(&stages, "%s", stage_state(stage));
        table_add(&stages, "%s", stage->detail);
    }
    if (detail->n_events || detail->status->n_stages)
        puts("\nBoot timeline");
    if (detail->n_events)
        table_print(&events);
    if (detail->n_events && detail->status->n_stages)
        putchar('\n');
    if (detail->status->n_stages)
        table_print(&stages);
}

static int show(const struct invocation *call, struct error *err)
{
    AUTO_CLIENT struct client client = CLIENT_INIT;
    AUTO_MESSAGE Pb__NodeDetail *detail = NULL;
    json_auto_t *machine = NULL;
    Pb__NodeShow request = PB__NODE_SHOW__INIT;
    const Pb__NodeStatus never_booted = PB__NODE_STATUS__INIT;

    request.node = call->argv[0];
    if (client_call(&client, &request.base, &pb__node_detail__descriptor, &detail, err) < 0)
        return error_result(err);
    if (node_machine_json(&client, request.node, &machine, err) < 0)
        return error_result(err);
    if (!detail->status)
        detail->status = message_copy(&never_booted.base);
    if (command_flag(call, "json")) {
        print_json(detail, machine);
        return 0;
    }
    print_summary(detail->info, detail->status->hardware);
    node_checks_print(detail->health);
    node_machine_print(machine);
    print_settings(detail);
    print_timeline(detail);
    return 0;
}

const struct command node_show_command = {
    .name = "show",
    .usage = "NODE",
    .summary = "Show a node's settings and where each came from, its hardware and its boot",
    .example = "drover node show n001",
    .options = COMMAND_OPTIONS(COMMAND_OPTION_JSON),
    .min_args = 1,
    .max_args = 1,
    .run = show,
};
