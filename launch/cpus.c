#include "launch/cpus.h"

#include "base/error.h"
#include "base/strbuf.h"

#include <ctype.h>
#include <strings.h>

static const char hex_digits[] = "0123456789abcdef";

void cpus_add(struct cpus *set, size_t cpu)
{
    if (cpu < CPUS_MAX)
        set->words[cpu / CPUS_WORD_BITS] |= 1UL << (cpu % CPUS_WORD_BITS);
}

bool cpus_has(const struct cpus *set, size_t cpu)
{
    return cpu < CPUS_MAX && (set->words[cpu / CPUS_WORD_BITS] >> (cpu % CPUS_WORD_BITS) & 1);
}

bool cpus_is_empty(const struct cpus *set)
{
    static const struct cpus none;

    return memcmp(set, &none, sizeof(none)) == 0;
}

void cpus_intersect(struct cpus *set, const struct cpus *other)
{
    for (size_t i = 0; i < ARRAY_SIZE(set->words); i++)
        set->words[i] &= other->words[i];
}

int cpus_parse_mask(const char *text, struct cpus *set, struct error *err)
{
    const char *digits = strncasecmp(text, "0x", 2) == 0 ? text + 2 : text;
    size_t length = strlen(digits);

    if (!length || length > CPUS_MAX / 4 || strspn(digits, "0123456789abcdefABCDEF") != length)
        return error_set(err, EINVAL, "'%s' is not a hexadecimal mask", text);
    *set = (struct cpus){ 0 };
    for (size_t bit = 0; bit < length * 4; bit++) {
        const char *digit = strchr(hex_digits, tolower(digits[length - 1 - bit / 4]));

        if ((digit - hex_digits) >> (bit % 4) & 1)
            cpus_add(set, bit);
    }
    return 0;
}

char *cpus_mask_text(const struct cpus *set)
{
    struct strbuf text = { 0 };
    size_t top = ARRAY_SIZE(set->words) - 1;

    while (top && !set->words[top])
        top--;
    strbuf_printf(&text, "0x%lx", set->words[top]);
    while (top--)
        strbuf_printf(&text, "%0*lx", (int)(CPUS_WORD_BITS / 4), set->words[top]);
    return strbuf_take(&text);
}

char *cpus_list_text(const struct cpus *set)
{
    struct strbuf text = { 0 };

    for (size_t cpu = 0; cpu < CPUS_MAX; cpu++) {
        size_t first = cpu;

        if (!cpus_has(set, cpu))
            continue;
        while (cpus_has(set, cpu + 1))
            cpu++;
        strbuf_printf(&text, "%s%zu", text.length ? "," : "", first);
        if (cpu > first)
            strbuf_printf(&text, "-%zu", cpu);
    }
    return strbuf_take(&text);
}
