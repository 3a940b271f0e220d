#!/usr/bin/env bats
# Two nodes, with a virtio and an e1000 card, boot by PXE under SeaBIOS.

load boot

setup_file() { lab_up --nodes 2 --firmware bios --nic virtio,e1000; }
teardown_file() { lab_down; }
teardown() { lab_logs_if_failed; }

@test "SeaBIOS: both cards boot through iPXE" {
    booted_through bios
}

@test "SeaBIOS: srun shows two hosts, two boot ids, the user's uid and the image's files" {
    jobs_run_as_their_user_in_the_image
}

@test "SeaBIOS: a job can make a user namespace" {
    jobs_make_user_namespaces
}

@test "SeaBIOS: the kernel loads modules from the image for a job" {
    jobs_have_modules_loaded_for_them
}

@test "SeaBIOS: a node with no image says so on its console, and asks until it has one" {
    lab fault power-off @all
    sed 's/^    image: default/    image: later/' "$LAB/cluster.yaml" >"$LAB/later.yaml"
    on_head drover apply "$LAB/later.yaml"
    lab fault power-on n1
    wait_until 120 grep -qa "Drover: the head has no image 'later'" "$LAB/logs/n1.console"
    on_head drover apply "$LAB/cluster.yaml"
    wait_until 120 prints 2 grep -ca 'http://.*/vmlinuz' "$LAB/logs/n1.console"
}
