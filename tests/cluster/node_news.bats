# A node is sent what has changed for it, and no more: in a large cluster the rest is gigabytes.

load ../jobs
load ../images

# So that a set-up shows among the few bytes that a link carries anyway.
SETUP_BYTES=4000

setup_file() {
    cat >"$BATS_FILE_TMPDIR/cluster.yaml" <<END
version: 1
networks:
  mgmt: {subnet: 10.10.0.0/16, head: 10.10.0.1, boot: true}
nodes:
  n1:
    image: default
    hardware: {cores: 2, memory: 1G}
    interfaces: {eth0: {network: mgmt, address: 10.10.1.1}}
    checks:
      bulky: {command: [echo, $(printf "%${SETUP_BYTES}s" | tr ' ' x)], every: 1h}
partitions:
  main: {nodes: n1, default: true}
END
    lab_up --backend process --config "$BATS_FILE_TMPDIR/cluster.yaml" --image "$(tiny_image)"
}
teardown_file() { lab_down; }
teardown() { lab_logs_if_failed; }

# After a command to the node, which follows whatever the head had for it.
sent_to_n1() {
    on_head drover exec n1 -- true &&
        on_head ss --no-header --tcp --info state established sport = :7781 |
        grep -oP 'bytes_sent:\K\d+'
}

knows() { on_head drover exec n1 -- grep -qw "$1" /etc/hosts; }
check_period() { on_head drover node show --json n1 | jq '.checks[] | select(.name == "bulky").every_s'; }

# add_spares COUNT [SED_SCRIPT]
add_spares() {
    apply_edited "/^nodes:/a\  spare[1-$1]: {interfaces: {eth0: {network: mgmt, address: 10.10.100.1}}}
        ${2:-}" --yes
}

@test "an import is told only to the nodes of that image" {
    cp -a "$(tiny_image)" "$BATS_TEST_TMPDIR/root"
    echo new >"$BATS_TEST_TMPDIR/root/news"
    before=$(sent_to_n1)
    on_head drover image import other "$BATS_TEST_TMPDIR/root"
    (($(sent_to_n1) - before < SETUP_BYTES))
    on_head drover image import default "$BATS_TEST_TMPDIR/root"
    (($(sent_to_n1) - before > SETUP_BYTES))
}

@test "/etc/hosts follows an apply, and is sent only when it differs" {
    add_spares 2000
    wait_until 30 knows spare2000
    size=$(on_head drover exec n1 -- stat -c %s /etc/hosts | awk '{ print $NF }')
    ((size > 10 * SETUP_BYTES))

    before=$(sent_to_n1)
    add_spares 2000 's/every: 1h/every: 2h/'
    soon 7200 check_period
    (($(sent_to_n1) - before < size / 2))
    knows spare2000

    add_spares 2001
    wait_until 30 knows spare2001
}
