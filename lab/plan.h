/* Makes the lab's cluster.yaml: a site's own or a generated one, with stand-ins laid over it. */
#pragma once
#include "lab/lab.h"

struct strbuf;

/* The first line of the file, by which a later `up` knows that it may replace it. */
#define PLAN_HEADING "# Written by `drover lab up`, which replaces it each time.\n"

/* The 9p tag of the homes. Any other tag is the name of a folder in DIR/shares. */
#define PLAN_HOME_TAG "home"

/* Appends the text of the site's file, or one made from the options. */
int plan_read_source(const struct lab *lab, struct strbuf *source, struct error *err);

/*
 * Appends the configuration to apply to `text`, and a line to `notes` for each thing that the lab
 * stands in for or skips. Nodes whose image is in `kernelless` get `netboot: false`.
 */
int plan_make(const struct lab *lab, const struct strbuf *source, const struct strlist *kernelless,
              struct strbuf *text, struct strlist *notes, struct error *err);
