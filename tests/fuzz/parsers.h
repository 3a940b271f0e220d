/* The functions of the rows in targets.c. */
#pragma once
#include "tests/fuzz/targets.h"

const struct cluster *fuzz_sample_cluster(void); /* inputs/cluster.yaml */

void fuzz_address(char *text);
void fuzz_argument(char *text);
void fuzz_array(char *text);
void fuzz_backup(uint8_t *bytes, size_t size);
void fuzz_binding(char *text);
void fuzz_boot_line(char *text);
void fuzz_cluster(uint8_t *bytes, size_t size);
void fuzz_constraint(char *text);
void fuzz_dependency(char *text);
void fuzz_dhcp(uint8_t *bytes, size_t size);
void fuzz_file_pattern(char *text);
void fuzz_format(char *text);
void fuzz_frame(uint8_t *bytes, size_t size);
void fuzz_gpu_text(char *text);
void fuzz_hostlist(char *text);
void fuzz_http(char *text);
void fuzz_ib_listing(char *text);
void fuzz_image_name(char *text);
void fuzz_import_csv(char *text);
void fuzz_import_slurm(char *text);
void fuzz_import_warewulf(char *text);
void fuzz_job_id(char *text);
void fuzz_kernel_message(char *text);
void fuzz_kexec_script(char *text);
void fuzz_layer(uint8_t *bytes, size_t size);
void fuzz_machine_id(char *text);
void fuzz_manifest(uint8_t *bytes, size_t size);
void fuzz_moment(char *text);
void fuzz_mount_options(char *text);
void fuzz_multi_prog(char *text);
void fuzz_node_selection(char *text);
void fuzz_pmi(uint8_t *bytes, size_t size);
void fuzz_printable(char *text);
void fuzz_script(uint8_t *bytes, size_t size);
void fuzz_template(uint8_t *bytes, size_t size);
void fuzz_text_file(uint8_t *bytes, size_t size);
void fuzz_trace(uint8_t *bytes, size_t size);
void fuzz_units(char *text);
