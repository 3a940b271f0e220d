/* drover: the admin's command. */
#include "base/error.h"
#include "base/spawn.h"
#include "cli/drover/commands.h"
#include "cli/job/report/commands.h"

static int run_lab(const struct invocation *call, struct error *err)
{
    AUTO_STRLIST struct strlist argv = { 0 };

    strlist_add_owned(&argv, spawn_sibling("drover-lab"));
    strlist_add_vector(&argv, (const char *const *)call->argv);
    execv(argv.items[0], argv.items);
    return error_set(err, errno, "cannot run %s: %m", argv.items[0]);
}

static const struct command lab_command = {
    .name = "lab",
    .summary = "Run a whole cluster on this machine",
    .raw = true,
    .run = run_lab,
};

static const struct command config_command = {
    .name = "config",
    .summary = "Start or import a configuration, show its revisions, or go back to one",
    .example = "drover config init --interface eth1 > cluster.yaml",
    .subcommands = COMMAND_LIST(&config_init_command, &config_import_command, &config_show_command,
                                &config_history_command, &config_rollback_command),
};

/* clang-format off */
static const struct command drover = {
    .name = "drover",
    .summary = "Look after a Drover cluster.",
    .example = "drover status",
    .subcommands = COMMAND_LIST(
        &status_command,
        &doctor_command,
        &check_command,
        &apply_command,
        &config_command,
        &node_command,
        &power_command,
        &image_command,
        &reimage_command,
        &rollout_command,
        &exec_command,
        &services_command,
        &submit_host_command,
        &fabric_command,
        &job_command,
        &usage_command,
        &audit_command,
        &backup_command,
        &restore_command,
        &token_command,
        &metrics_command,
        &simulate_command,
        &lab_command
    ),
};
/* clang-format on */

int main(int argc, char **argv)
{
    return command_main(&drover, argc, argv);
}
