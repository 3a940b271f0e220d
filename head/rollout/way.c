#include "head/rollout/way.h"

#include "base/xalloc.h"

#define LIVE WAY(IN_PLACE)
#define IDLE WAY(WHEN_IDLE)
#define REBOOT WAY(KEXEC)

/* A fingerprint's line is "LABEL KEY REST". It is altered if only its rest is new. */
static const struct rule {
    const char *label, *subject;
    Pb__MoveWay added, altered, removed;
    bool anywhere; /* it also holds on a machine that Drover did not boot */
} rules[] = {
    { "image", NULL, LIVE, LIVE, LIVE, true },
    { "dns", "the name servers", LIVE, LIVE, LIVE, true },
    { "mount", "the mounts", LIVE, IDLE, IDLE, true },
    { "disk", "the disks", LIVE, REBOOT, REBOOT, false },
    { "sysctl", "the sysctls", LIVE, LIVE, REBOOT, false }, /* only a boot knows the default */
    { "load", "the modules", LIVE, LIVE, REBOOT, false },
    { "blacklist", "the modules' settings", REBOOT, REBOOT, REBOOT, false },
    { "options", "the modules' settings", REBOOT, REBOOT, REBOOT, false },
    { "kernel_args", "the kernel's arguments", REBOOT, REBOOT, REBOOT, false },
    { "interface", "the networks", IDLE, IDLE, IDLE, false },
    { "gateway", "the networks", IDLE, IDLE, IDLE, false },
    { "mtu", "the networks", IDLE, IDLE, IDLE, false },
    { "route", "the networks", IDLE, IDLE, IDLE, false },
    /* Its agent knows the head only from the kernel's command line, and so would kexec. */
    { "head", "the head's address", WAY(FIRMWARE), WAY(FIRMWARE), WAY(FIRMWARE), false },
};

static void read_lines(const char *fingerprint, struct strlist *lines)
{
    AUTO_STRLIST struct strlist all = { 0 };

    strlist_split(&all, fingerprint, "\n");
    for (size_t i = 0; i < all.count; i++) {
        AUTO_STRLIST struct strlist modules = { 0 };

        /* Without its interface, which may get another name in place. */
        if (starts_with(all.items[i], "head "))
            strlist_addf(lines, "head%s", strrchr(all.items[i], ' '));
        else if (!starts_with(all.items[i], "load "))
            strlist_add(lines, all.items[i]);
        else
            strlist_split(&modules, starts_with(all.items[i], "load "), " ");
        for (size_t j = 0; j < modules.count; j++)
            strlist_addf(lines, "load %s", modules.items[j]);
    }
}

static bool has_key_of(const struct strlist *lines, const char *line)
{
    /* A mount above another has that one unmounted first, so it alters it. */
    const char *ends = starts_with(line, "mount ") ? " \t/" : " \t";
    size_t label = strcspn(line, " "), key = label + !!line[label];

    key += strcspn(line + key, " \t");
    for (size_t i = 0; i < lines->count; i++) {
        if (strncmp(lines->items[i], line, key) == 0 && strchr(ends, lines->items[i][key]))
            return true;
    }
    return false;
}

static const struct rule *find_rule(const char *label)
{
    for (size_t i = 0; i < ARRAY_SIZE(rules); i++) {
        if (streq(rules[i].label, label))
            return &rules[i];
    }
    return NULL;
}

static Pb__MoveWay judge(const struct way_question *question, const char *line, bool is_new,
                         bool altered, struct strlist *why)
{
    AUTO_FREE char *label = xstrndup(line, strcspn(line, " "));
    const struct rule *rule = find_rule(label);
    AUTO_FREE char *text = rule ? xasprintf("%s changed", rule->subject ? rule->subject : "")
                                : xasprintf("the setting '%s' changed", label);

    if ((!rule || rule->subject) && !strlist_contains(why, text))
        strlist_add(why, text);
    if (!question->owns_machine && !(rule && rule->anywhere))
        return LIVE;
    if (!rule)
        return REBOOT;
    return altered ? rule->altered : is_new ? rule->added : rule->removed;
}

Pb__MoveWay way_for_setup(const struct way_question *question, struct strlist *why)
{
    AUTO_STRLIST struct strlist running = { 0 }, wanted = { 0 };
    Pb__MoveWay way = LIVE;

    if (streq(question->running, question->wanted))
        return WAY(NONE);
    read_lines(question->running, &running);
    read_lines(question->wanted, &wanted);
    for (int is_new = 0; is_new <= 1; is_new++) {
        const struct strlist *these = is_new ? &wanted : &running;
        const struct strlist *others = is_new ? &running : &wanted;

        for (size_t i = 0; i < these->count; i++) {
            const char *line = these->items[i];

            if (strlist_contains(others, line))
                continue;

            Pb__MoveWay needed = judge(question, line, is_new, has_key_of(others, line), why);

            way = MAX(way, needed);
        }
    }
    return way;
}

void way_kernel_args(const char *fingerprint, struct strlist *args)
{
    AUTO_STRLIST struct strlist lines = { 0 };

    strlist_split(&lines, fingerprint, "\n");
    for (size_t i = 0; i < lines.count; i++) {
        if (starts_with(lines.items[i], "kernel_args "))
            strlist_split(args, starts_with(lines.items[i], "kernel_args "), " ");
    }
}
