#!/usr/bin/env bats
# Two nodes, with a virtio and an e1000 card, boot by PXE under OVMF.

load boot

setup_file() { lab_up --nodes 2 --firmware uefi --nic virtio,e1000; }
teardown_file() { lab_down; }
teardown() { lab_logs_if_failed; }

@test "OVMF: both cards boot through iPXE" {
    booted_through uefi
}

@test "OVMF: srun shows two hosts, two boot ids, the user's uid and the image's files" {
    jobs_run_as_their_user_in_the_image
}

@test "OVMF: a job can make a user namespace" {
    jobs_make_user_namespaces
}

@test "OVMF: the kernel loads modules from the image for a job" {
    jobs_have_modules_loaded_for_them
}
