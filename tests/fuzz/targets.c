#include "tests/fuzz/targets.h"

#include "tests/fuzz/parsers.h"

/* clang-format off */
const struct fuzz_target fuzz_targets[] = {
    { "address", .text = fuzz_address },
    { "argument", .text = fuzz_argument },
    { "array", .text = fuzz_array },
    { "backup", .bytes = fuzz_backup },
    { "binding", .text = fuzz_binding },
    { "boot-line", .text = fuzz_boot_line },
    { "cluster", .bytes = fuzz_cluster },
    { "constraint", .text = fuzz_constraint },
    { "dependency", .text = fuzz_dependency },
    { "dhcp", .bytes = fuzz_dhcp },
    { "file-pattern", .text = fuzz_file_pattern },
    { "format", .text = fuzz_format },
    { "frame", .bytes = fuzz_frame },
    { "hostlist", .text = fuzz_hostlist },
    { "http", .text = fuzz_http },
    { "image-name", .text = fuzz_image_name },
    { "job-id", .text = fuzz_job_id },
    { "layer", .bytes = fuzz_layer },
    { "manifest", .bytes = fuzz_manifest },
    { "moment", .text = fuzz_moment },
    { "mount-options", .text = fuzz_mount_options },
    { "multi-prog", .text = fuzz_multi_prog },
    { "node-selection", .text = fuzz_node_selection },
    { "pmi", .bytes = fuzz_pmi },
    { "printable", .text = fuzz_printable },
    { "script", .bytes = fuzz_script },
    { "template", .bytes = fuzz_template },
    { "text-file", .bytes = fuzz_text_file },
    { "trace", .bytes = fuzz_trace },
    { "units", .text = fuzz_units },
    { 0 },
};
/* clang-format on */
