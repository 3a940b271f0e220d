#include "lab/users.h"

#include "base/error.h"
#include "base/fs.h"
#include "base/strbuf.h"
#include "base/strlist.h"
#include "base/units.h"
#include "base/xalloc.h"

#include <grp.h>
#include <pwd.h>

#define FIRST_ID 21700
#define SHARED_GROUP "labusers"

/* The shared group has the first id, and each user, with a group of their own, one of the next. */
static const char *const names[] = { SHARED_GROUP, "user1", "user2" };

static bool ids_are_free(unsigned first)
{
    for (unsigned i = 0; i < ARRAY_SIZE(names); i++) {
        if (getpwuid(first + i) || getgrgid(first + i))
            return false;
    }
    return true;
}

static bool is_lab_entry(const char *line)
{
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        const char *rest = starts_with(line, names[i]);

        if (rest && *rest == ':')
            return true;
    }
    return false;
}

/* Copies /etc/NAME, with `extra` in place of any entries that have the lab's names. */
static int write_copy(const char *dir, const char *name, const char *extra, struct error *err)
{
    AUTO_FREE char *from = xasprintf("/etc/%s", name);
    AUTO_FREE char *to = xasprintf("%s/run/%s", dir, name);
    AUTO_STRBUF struct strbuf host = { 0 }, copy = { 0 };
    AUTO_STRLIST struct strlist lines = { 0 };

    if (fs_read(from, 64 * MIB, &host, err) < 0)
        return error_result(err);
    strlist_split(&lines, strbuf_text(&host), "\n");
    for (size_t i = 0; i < lines.count; i++) {
        if (!is_lab_entry(lines.items[i]))
            strbuf_printf(&copy, "%s\n", lines.items[i]);
    }
    strbuf_puts(&copy, extra);
    return fs_replace(to, copy.data, copy.length, 0644, false, err);
}

int users_make(const char *dir, struct error *err)
{
    AUTO_STRBUF struct strbuf passwd = { 0 }, group = { 0 }, members = { 0 };
    unsigned first = FIRST_ID;

    if (strpbrk(dir, ":\n"))
        return error_set(err, EINVAL, "a home cannot be in %s, whose name has a ':'", dir);
    while (!ids_are_free(first))
        first += ARRAY_SIZE(names);
    for (unsigned i = 1; i < ARRAY_SIZE(names); i++) {
        AUTO_FREE char *home = xasprintf("%s/home/%s", dir, names[i]);
        unsigned id = first + i;

        if (fs_make_dirs(home, 0755, err) < 0)
            return error_result(err);
        if (lchown(home, id, id) < 0)
            return error_set(err, errno, "cannot give %s to %s: %m", home, names[i]);
        strbuf_printf(&passwd, "%s:*:%u:%u::%s:/bin/bash\n", names[i], id, id, home);
        strbuf_printf(&group, "%s:*:%u:\n", names[i], id);
        strbuf_printf(&members, "%s%s", i > 1 ? "," : "", names[i]);
    }
    strbuf_printf(&group, SHARED_GROUP ":*:%u:%s\n", first, members.data);
    if (write_copy(dir, "passwd", passwd.data, err) < 0)
        return error_result(err);
    return write_copy(dir, "group", group.data, err);
}
