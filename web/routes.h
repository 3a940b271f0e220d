/* The API. A route is a command of `drover`, so it has the JSON of that command's --json. */
#pragma once
#include "base/strlist.h"

struct route {
    const char *path;    /* a "*" stands for a name, which becomes the command's operand */
    const char *command; /* NULL for the OpenAPI description */
    const char *type;
    const char *query; /* a parameter that becomes the option of that name, or NULL */
    bool for_admins;
};

/* Gives NULL if there is none. *name is then NULL too, or else the caller's to free. */
const struct route *route_find(const char *path, char **name);
