#!/usr/bin/env bats
# The default image on a node with too little RAM to hold it.

load ../../tests/helpers
load ../../tests/images

setup_file() { lab_up --nodes 1 --firmware direct --memory 320M; }
teardown_file() { lab_down; }
teardown() { lab_logs_if_failed; }

@test "an image that does not fit stays on demand by itself, and leaves memory for jobs" {
    wait_until 60 says "stays on demand" on_head drover node show n1
    prints false node_field n1 image_complete
    kernel=/boot/vmlinuz-$(image_field default kernel)
    prints "$(rdsquashfs --cat "$kernel" "$(default_squashfs)" | cksum)" \
        as_user user1 srun --mem=64M sh -c "cksum <$kernel"
}
