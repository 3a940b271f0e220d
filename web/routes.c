#include "web/routes.h"

#include "base/xalloc.h"

#define JSON "application/json"
#define TEXT "text/plain; charset=utf-8"

static const struct route routes[] = {
    { "/api/v1/status", "status --json", .type = JSON },
    { "/api/v1/nodes", "node list --json", .type = JSON },
    { "/api/v1/nodes/*", "node show --json", JSON, .for_admins = true },
    { "/api/v1/nodes/*/log", "node logs", TEXT, "lines", .for_admins = true },
    { "/api/v1/images", "image list --json", .type = JSON },
    { "/api/v1/rollouts", "rollout list --json", .type = JSON },
    { "/api/v1/jobs", "job list --json", JSON, .query = "limit" },
    { "/api/v1/jobs/*", "job why --json", .type = JSON },
    { "/api/v1/usage", "usage --json", .type = JSON },
    { "/api/v1/fabric", "fabric scan --stored --json", JSON, .for_admins = true },
    { "/api/v1/openapi.json", NULL, .type = JSON },
    { "/metrics", "metrics", .type = "text/plain; version=0.0.4; charset=utf-8" },
};

const struct route *route_find(const char *path, char **name)
{
    *name = NULL;
    for (size_t i = 0; i < ARRAY_SIZE(routes); i++) {
        const char *star = strchr(routes[i].path, '*');

        if (!star && streq(path, routes[i].path))
            return &routes[i];
        if (!star || strncmp(path, routes[i].path, star - routes[i].path) != 0)
            continue;

        const char *start = path + (star - routes[i].path);
        size_t length = strcspn(start, "/");

        if (length && streq(start + length, star + 1)) {
            *name = xstrndup(start, length);
            return &routes[i];
        }
    }
    return NULL;
}
