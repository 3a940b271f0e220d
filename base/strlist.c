#include "base/strlist.h"

#include "base/strbuf.h"
#include "base/xalloc.h"

void strlist_add_owned(struct strlist *list, char *text)
{
    if (!list->items)
        list->items = xgrow(NULL, 0, sizeof(char *));
    list->items = xgrow(list->items, list->count + 1, sizeof(char *));
    list->items[list->count++] = text;
}

void strlist_add(struct strlist *list, const char *text)
{
    strlist_add_owned(list, xstrdup(text));
}

void strlist_addf(struct strlist *list, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    strlist_add_owned(list, xvasprintf(format, args));
    va_end(args);
}

void strlist_add_vector(struct strlist *list, const char *const *vector)
{
    for (; vector && *vector; vector++)
        strlist_add(list, *vector);
}

void strlist_split(struct strlist *list, const char *text, const char *separators)
{
    while (*(text += strspn(text, separators))) {
        size_t length = strcspn(text, separators);

        strlist_add_owned(list, xstrndup(text, length));
        text += length;
    }
}

char *strlist_join(const struct strlist *list, const char *separator)
{
    struct strbuf text = { 0 };

    for (size_t i = 0; i < list->count; i++) {
        strbuf_puts(&text, i ? separator : "");
        strbuf_puts(&text, list->items[i]);
    }
    return strbuf_take(&text);
}

bool strlist_contains(const struct strlist *list, const char *text)
{
    for (size_t i = 0; i < list->count; i++) {
        if (streq(list->items[i], text))
            return true;
    }
    return false;
}

void strlist_remove(struct strlist *list, size_t index)
{
    free(list->items[index]);
    memmove(list->items + index, list->items + index + 1, (list->count - index) * sizeof(char *));
    list->count--;
}

static int compare_items(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

void strlist_sort(struct strlist *list)
{
    if (list->count)
        qsort(list->items, list->count, sizeof(*list->items), compare_items);
}

void strlist_free(struct strlist *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i]);
    free(list->items);
    *list = (struct strlist){ 0 };
}

void strlist_pack(const struct strlist *list, struct strbuf *out)
{
    for (size_t i = 0; i < list->count; i++)
        strbuf_add(out, list->items[i], strlen(list->items[i]) + 1);
}

void strlist_unpack(struct strlist *list, const void *bytes, size_t size)
{
    for (size_t at = 0; at < size;) {
        char *item = xstrndup((const char *)bytes + at, size - at);

        at += strlen(item) + 1;
        strlist_add_owned(list, item);
    }
}

static const char *value_of(const char *entry, const char *name)
{
    const char *rest = starts_with(entry, name);

    return rest && *rest == '=' ? rest + 1 : NULL;
}

void strlist_unsetenv(struct strlist *env, const char *name)
{
    for (size_t i = env->count; i-- > 0;) {
        if (value_of(env->items[i], name))
            strlist_remove(env, i);
    }
}

void strlist_setenv(struct strlist *env, const char *name, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    char *value = xvasprintf(format, args);
    va_end(args);
    strlist_unsetenv(env, name);
    strlist_addf(env, "%s=%s", name, value);
    free(value);
}

const char *strlist_getenv(const struct strlist *env, const char *name)
{
    for (size_t i = 0; i < env->count; i++) {
        const char *value = value_of(env->items[i], name);

        if (value)
            return value;
    }
    return NULL;
}

void strlist_pass_env(struct strlist *env, const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const char *value = getenv(names[i]);

        if (value)
            strlist_setenv(env, names[i], "%s", value);
    }
}
