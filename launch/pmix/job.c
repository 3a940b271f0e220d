#include "base/error.h"
#include "base/strbuf.h"
#include "base/strlist.h"
#include "base/xalloc.h"
#include "launch/pmi/pmix_gate.h"
#include "launch/pmix/host.h"

#include <inttypes.h>

static const char *const settings[][2] = {
    /* Shared-memory stores need files that both sides see, and clients of a matching release. */
    { "PMIX_MCA_gds", "hash" },
    { "PMIX_MCA_psec", "native" },
    /* Without this it looks the user up, and crashes where the agent's root has no such account. */
    { "HOME", "/nonexistent" },
    /* A node has none of the plugins, so they are not used anywhere. */
    { "PMIX_MCA_mca_base_component_disable_dlopen", "1" },
    { "PMIX_MCA_pcompress_base_silence_warning", "1" },
    { "HWLOC_PLUGINS_PATH", "/nonexistent" },
    /* Discovery is slow on a large machine, and the result is not shared with clients. */
    { "HWLOC_SYNTHETIC", "pu:1" },
};

static int check(pmix_status_t status, const char *doing, struct error *err)
{
    if (status == PMIX_SUCCESS || status == PMIX_OPERATION_SUCCEEDED)
        return 0;
    return error_set(err, EIO, "libpmix cannot %s: %s", doing, PMIx_Error_string(status));
}

static void add_number(void *list, const char *key, uint32_t number)
{
    PMIx_Info_list_add(list, key, &number, PMIX_UINT32);
}

static void add_text(void *list, const char *key, const char *text)
{
    PMIx_Info_list_add(list, key, text, PMIX_STRING);
}

static void add_rank(void *list, const char *key, pmix_rank_t rank)
{
    PMIx_Info_list_add(list, key, &rank, PMIX_PROC_RANK);
}

/* Frees the list. The caller destructs the array. */
static pmix_data_array_t take_array(void *list)
{
    pmix_data_array_t array = { 0 };

    PMIx_Info_list_convert(list, &array);
    PMIx_Info_list_release(list);
    return array;
}

static int start_library(const Pb__PmixSetup *setup, pmix_server_module_t *module,
                         struct error *err)
{
    void *list = PMIx_Info_list_start();

    for (size_t i = 0; i < ARRAY_SIZE(settings); i++)
        setenv(settings[i][0], settings[i][1], 1);
    add_text(list, PMIX_SERVER_NSPACE, PMIX_GATE_SERVER_NAME);
    add_rank(list, PMIX_SERVER_RANK, setup->node_index);
    add_text(list, PMIX_HOSTNAME, setup->grant->nodes[setup->node_index]->name);

    pmix_data_array_t info = take_array(list);
    pmix_status_t status = PMIx_server_init(module, info.array, info.size);

    PMIx_Data_array_destruct(&info);
    return check(status, "start", err);
}

static void add_ranks(struct strbuf *text, const Pb__StepNode *node)
{
    for (size_t i = 0; i < node->n_ranks; i++)
        strbuf_printf(text, "%s%u", i ? "," : "", node->ranks[i]);
}

/* libpmix works out each rank's node and local rank from these. */
static void add_maps(void *list, const Pb__StepGrant *grant)
{
    AUTO_STRBUF struct strbuf names = { 0 };
    AUTO_STRBUF struct strbuf ranks = { 0 };

    for (size_t i = 0; i < grant->n_nodes; i++) {
        strbuf_printf(&names, "%s%s", i ? "," : "", grant->nodes[i]->name);
        strbuf_puts(&ranks, i ? ";" : "");
        add_ranks(&ranks, grant->nodes[i]);
    }
    add_text(list, PMIX_NODE_MAP, strbuf_text(&names));
    add_text(list, PMIX_PROC_MAP, strbuf_text(&ranks));
}

static int register_namespace(const Pb__PmixSetup *setup, const pmix_proc_t *job, struct error *err)
{
    const Pb__StepGrant *grant = setup->grant;
    const Pb__StepNode *node = grant->nodes[setup->node_index];
    AUTO_FREE char *id = xasprintf("%" PRIu64 ".%u", grant->job, grant->step);
    void *list = PMIx_Info_list_start();

    add_text(list, PMIX_JOBID, id);
    add_number(list, PMIX_UNIV_SIZE, grant->ntasks);
    add_number(list, PMIX_MAX_PROCS, grant->ntasks);
    add_number(list, PMIX_JOB_SIZE, grant->ntasks);
    add_number(list, PMIX_NUM_NODES, grant->n_nodes);
    add_number(list, PMIX_JOB_NUM_APPS, 1);
    add_number(list, PMIX_APPNUM, 0);
    add_number(list, PMIX_APP_SIZE, grant->ntasks);
    add_rank(list, PMIX_APPLDR, 0);
    add_maps(list, grant);

    pmix_data_array_t info = take_array(list);
    pmix_status_t status = PMIx_server_register_nspace(job->nspace, (int)node->n_ranks, info.array,
                                                       info.size, NULL, NULL);

    PMIx_Data_array_destruct(&info);
    return check(status, "register the step", err);
}

static int find_port(const pmix_proc_t *task, struct error *err)
{
    struct strlist env = { 0 };
    int result = check(PMIx_server_setup_fork(task, &env.items), "give its address", err);

    while (env.items && env.items[env.count])
        env.count++;

    const char *address = strlist_getenv(&env, "PMIX_SERVER_URI2");
    const char *port = address ? strstr(address, "tcp4://127.0.0.1:") : NULL;

    if (port)
        result = (int)strtol(strrchr(port, ':') + 1, NULL, 10);
    else if (result == 0)
        result = error_set(err, EIO, "libpmix does not listen at 127.0.0.1");
    strlist_free(&env);
    return result;
}

int job_register(const Pb__PmixSetup *setup, pmix_server_module_t *module, struct error *err)
{
    const Pb__StepNode *node = setup->grant->nodes[setup->node_index];
    pmix_proc_t task;

    PMIX_LOAD_PROCID(&task, setup->name, PMIX_RANK_WILDCARD);
    if (start_library(setup, module, err) < 0 || register_namespace(setup, &task, err) < 0)
        return error_result(err);
    for (size_t i = 0; i < node->n_ranks; i++) {
        task.rank = node->ranks[i];
        if (check(PMIx_server_register_client(&task, getuid(), getgid(), NULL, NULL, NULL),
                  "register a task", err) < 0)
            return error_result(err);
    }
    return find_port(&task, err);
}
