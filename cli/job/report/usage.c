#include "base/error.h"
#include "cli/job/common/listing.h"
#include "cli/job/list/share_rows.h"
#include "cli/job/report/commands.h"

#define ROW struct share_row

static void units(const void *place, struct cell *cell)
{
    double su = *(const double *)place;

    cell_number(cell, su, "%.*f", su > 0 && su < 0.1 ? 4 : 2, su);
}

/* An amount of the account's, which it has only if it is `limited`. */
static void print_if_limited(const struct share_row *row, bool limited, double su,
                             struct cell *cell)
{
    if (!*row->user && limited)
        units(&su, cell);
}

static void quota(const void *place, struct cell *cell)
{
    const struct share_row *row = place;

    print_if_limited(row, row->account.has_quota, row->account.quota_su, cell);
}

static void left(const void *place, struct cell *cell)
{
    const struct share_row *row = place;

    print_if_limited(row, row->account.has_quota, MAX(row->account.quota_su - row->used_su, 0),
                     cell);
}

static void committed(const void *place, struct cell *cell)
{
    const struct share_row *row = place;

    print_if_limited(row, true, row->account.committed_su, cell);
}

static void high_priority_left(const void *place, struct cell *cell)
{
    const struct share_row *row = place;

    print_if_limited(row, row->account.high_priority_su > 0, row->account.high_priority_left_su,
                     cell);
}

static void period(const void *place, struct cell *cell)
{
    const struct share_row *row = place;

    if (!*row->user)
        field_text(&row->account.period, cell);
}

static void renewal(const void *place, struct cell *cell)
{
    const struct share_row *row = place;

    if (!*row->user && row->account.period_end < INT64_C(1) << 40)
        cell_moment(cell, row->account.period_end);
}

static const struct field usage_fields[] = {
    FIELD("ACCOUNT", 'a', FIELD_OF(account.account), .absent = "-", .json = "account"),
    FIELD("USER", 'u', FIELD_OF(user), .absent = "(all)", .json = "user"),
    FIELD("USED", 'U', FIELD_AS(units, used_su), .json = "used_su"),
    FIELD("COMMITTED", 'c', .render = committed, .absent = "-", .json = "committed_su"),
    FIELD("QUOTA", 'q', .render = quota, .absent = "-", .json = "quota_su"),
    FIELD("LEFT", 'l', .render = left, .absent = "-", .json = "left_su"),
    FIELD("HIGH-LEFT", 'h', .render = high_priority_left, .absent = "-",
          .json = "high_priority_left_su"),
    FIELD("PERIOD", 'p', .render = period, .absent = "-", .json = "period"),
    FIELD("RENEWS", 'r', .render = renewal, .absent = "-", .json = "period_end"),
    FIELD("RECENT", FIELD_AS(units, recent_su), .json = "recent_su"),
    FIELD("FAIRSHARE", FIELD_OF(fair_share), .json = "fair_share"),
    { 0 },
};

static int usage(const struct invocation *call, struct error *err)
{
    AUTO_LISTING struct listing listing =
        listing_plain(usage_fields, command_flag(call, "json") ? LISTING_JSON : LISTING_PLAIN);
    AUTO_SHARE_CHOICE struct share_choice choice = { .whole_accounts = true, .members = true };
    AUTO_SHARE_ROWS struct share_rows rows = { 0 };

    command_values(call, "account", &choice.accounts);
    command_values(call, "user", &choice.users);
    if (listing_add_letters(&listing, "%#a  %#u  %.#U  %.#c  %.#q  %.#l  %.#h  %7p  %r", err) < 0 ||
        share_rows_load(&rows, &choice, err) < 0)
        return error_result(err);
    return listing_print(&listing, rows.rows, rows.count, sizeof(*rows.rows), "", err);
}

const struct command usage_command = {
    .name = "usage",
    .summary = "Show service units by account and user, against their quotas\n"
               "1 SU is one core for one hour. COMMITTED is what running jobs may still use, and\n"
               "HIGH-LEFT what is left of the units that give high priority.",
    .example = "drover usage --account physics",
    .options = COMMAND_OPTIONS({ .name = "account", .value = "NAME", .help = "only this account" },
                               { .name = "user", .value = "NAME", .help = "only this user" },
                               COMMAND_OPTION_JSON),
    .run = usage,
};
