#!/usr/bin/env bats
# Discovery, relays and proxy DHCP, with real packets from network namespaces.

load ../helpers
load ../images
load ../rack

UUID=4c4c4544-0042-3510-8056-b4c04f4e3332
START=http://10.10.0.1:7780/boot/start

setup_file() {
    lab_up --backend process --nodes 1
    lab fault power-off n1
    plug lan eth0 br0
    add_relayed_subnet
    plug remote eth0 far
    add_campus_subnet
    plug desk eth0 campus
    mkdir -p "$LAB/tiny/boot" "$LAB/tiny/lib/modules/1.0"
    echo kernel >"$LAB/tiny/boot/vmlinuz-1.0"
    on_head drover image import tiny "$LAB/tiny"
    cat >"$LAB/rack.yaml" <<END
version: 1
networks:
  mgmt: {subnet: 10.10.0.0/16, head: 10.10.0.1, boot: true}
  far: {subnet: 10.40.0.0/24, head: 10.10.0.1, gateway: 10.40.0.254, boot: true, relayed: true}
  campus: {subnet: 10.50.0.0/24, head: 10.50.0.1, boot: true, proxy_dhcp: true}
  bmc: {subnet: 10.11.0.0/24, head: 10.11.0.1, gateway: 10.11.0.254}
profiles:
  tiny: {image: tiny}
nodes:
  a[1-4]: {profiles: tiny, interfaces: {eth0: {network: mgmt, address: 10.10.2.1}}}
  s1: {profiles: tiny, interfaces: {eth0: {network: mgmt, address: 10.10.3.1}}}
  u1: {profiles: tiny, interfaces: {eth0: {network: mgmt, address: 10.10.3.2}}, match: {uuid: $UUID}}
  k1:
    profiles: tiny
    interfaces: {eth0: {network: mgmt, address: 10.10.3.3, mac: "02:00:00:00:0c:01"}}
    power: {address: 10.11.0.7, mac: "02:00:00:00:0c:ff"}
  r[1-2]:
    profiles: tiny
    interfaces: {eth0: {network: far, address: 10.40.0.1}}
    match: {port: "Ethernet1/[7-8]", switch: "00:06:0a:1b"}
  r3: {profiles: tiny, interfaces: {eth0: {network: far, address: 10.40.0.3}}}
  p1: {profiles: tiny, interfaces: {eth0: {network: campus, address: 10.50.0.11}}}
END
    on_head ip address add 10.11.0.1/24 dev br0
    on_head drover apply "$LAB/rack.yaml"
}
teardown_file() { lab_down; }
teardown() { lab_logs_if_failed; }

node() { on_head drover node "$@"; }

# get NAMESPACE ADDRESS URL: as a machine that has that address.
get() {
    inside "$1" sh -c "ip address flush eth0; ip address add $2 dev eth0
        curl -sSf --noproxy '*' '$3'; ip address flush eth0"
}

script_url() { echo "http://${3:-10.10.0.1}:7780/boot/script?mac=$1&serial=$(printf %s "$2" | od -An -tx1 | tr -d ' \n')"; }

@test "an unknown machine gets no answer, and the head says who asked" {
    gets_no_answer lan 02:00:00:00:0a:03
    says "02:00:00:00:0a:03" node machines
    diagnosed "02:00:00:00:0a:03 is stuck in step 'address'" "drover node discover"
    diagnosed "a[1-4]" "no DHCP answer"
    says "no DHCP answer" node show a1
}

@test "names go to machines in the order given, only to those that boot, and then no more" {
    node discover a3,a1
    node discover --drained a2
    gets_no_answer lan 02:00:00:00:0b:0b --kind bmc
    gets_no_answer remote 02:00:00:00:0b:0c
    prints "10.10.2.3 undionly.kpxe" ask lan 02:00:00:00:0a:03 --take
    prints "10.10.2.1 snponly.efi" ask lan 02:00:00:00:0a:01 --kind uefi --uuid "${UUID/4c/11}"
    # The same machine, from its second card.
    gets_no_answer lan 02:00:00:00:0a:11 --uuid "${UUID/4c/11}"
    prints "10.10.2.2 $START" ask lan 02:00:00:00:0a:02 --kind ipxe
    gets_no_answer lan 02:00:00:00:0a:04
    prints "02:00:00:00:0a:03" node_field a3 mac
    prints "${UUID/4c/11}" machine_field a1 uuid
    prints "newly discovered" node_field a2 drained
    prints null node_field a1 drained
    run -1 node discover a1
    [[ $output == *"drover node forget"* ]]
}

@test "what was learned, and who waits, outlasts an apply and a killed head" {
    node discover a4
    sed '/^  a\[1-4\]/d' "$LAB/rack.yaml" >"$LAB/fewer.yaml"
    on_head drover apply "$LAB/fewer.yaml"
    on_head drover apply "$LAB/rack.yaml"
    lab fault head-kill
    lab fault head-start
    prints "10.10.2.3 undionly.kpxe" ask lan 02:00:00:00:0a:03 --take
    says "waits for an unknown machine" node_field a4 reason
    says "No setting changes" on_head drover apply "$LAB/rack.yaml"
    node discover --cancel a4
    gets_no_answer lan 02:00:00:00:0a:04
}

@test "a new mainboard is a forget and a boot, although the old one's lease still runs" {
    run -1 node forget @all </dev/null
    prints 02:00:00:00:0a:03 node_field a3 mac
    node forget a3
    wait_until 10 gets_no_answer lan 02:00:00:00:0a:03
    prints "10.10.2.3 undionly.kpxe" ask lan 02:00:00:00:0a:33 --take
    prints 02:00:00:00:0a:33 node_field a3 mac
    run -1 node forget k1
    [[ $output == *cluster.yaml* ]]
}

@test "assign takes a MAC in any spelling, but not another's" {
    run -1 node assign a4 --mac 02-00-00-00-0A-33
    [[ $output == *"a3 has the MAC"* ]]
    run -1 node assign a4 --mac 02:00:00:00:0c:ff
    run -1 node assign k1 --mac 02:00:00:00:0a:04
    run -2 node assign a4
    node assign a4 --mac 0200.0000.0A04
    prints "10.10.2.4 undionly.kpxe" ask lan 02:00:00:00:0a:04
}

@test "a UUID in the configuration finds its machine" {
    prints "10.10.3.2 undionly.kpxe" ask lan 02:00:00:00:0d:01 --uuid $UUID
    prints uuid machine_field u1 found_by
}

@test "a machine is lent an address to tell its serial number, and only that machine is believed" {
    run -1 node assign s1 --serial "To Be Filled By O.E.M."
    node assign s1 --serial "sn 47&11"
    prints "10.10.3.4 $START" ask lan 02:00:00:00:0e:01 --kind ipxe --take
    prints "10.10.3.5 $START" ask lan 02:00:00:00:0e:02 --kind ipxe --take
    says "no name is waiting" get lan 10.10.3.4/16 "$(script_url 02:00:00:00:0e:01 $'x\nshell')"
    says "no node boots" get lan 10.10.2.4/16 "$(script_url 02:00:00:00:0e:02 "SN 47&11")"
    says "drover.node=s1 " get lan 10.10.3.5/16 "$(script_url 02:00:00:00:0e:02 "SN 47&11 ")"
    prints "SN 47&11" machine_field s1 serial
    wait_until 10 prints "10.10.3.1 undionly.kpxe" ask lan 02:00:00:00:0e:02
    gets_no_answer lan 02:00:00:00:0e:01
}

@test "behind a relay, a switch port names the machine, and it is told its router" {
    local switch=(--switch 0x00060a1b)
    gets_no_answer remote 02:00:00:00:0f:09 --port Ethernet1/9 "${switch[@]}"
    says "00:06:0a:1b  Ethernet1/9" node machines
    gets_no_answer remote 02:00:00:00:0f:09 --port Ethernet1/8 --switch other
    prints "10.40.0.2 undionly.kpxe router=10.40.0.254" \
        ask remote 02:00:00:00:0f:02 --take --port Ethernet1/8 "${switch[@]}"
    prints port machine_field r2 found_by
    says "drover.gateway=10.40.0.254 drover.head=10.10.0.1 " \
        on_head curl -s --noproxy '*' "$(script_url 02:00:00:00:0f:02 "")"
    node discover r3
    gets_no_answer lan 02:00:00:00:0f:03
    prints "10.40.0.3 $START router=10.40.0.254" ask remote 02:00:00:00:0f:03 --kind ipxe
}

@test "as a proxy, the head offers no address, and a file only to its own machines" {
    local start=http://10.50.0.1:7780/boot/start
    gets_no_answer desk 02:00:00:00:09:01 --servers 2
    node discover p1
    run -0 ask desk 02:00:00:00:09:01 --servers 2 --verbose
    [[ ${lines[0]} == "0.0.0.0 undionly.kpxe for=PXEClient menu" && ${lines[1]} == 10.50.0.2??* ]]
    run -0 ask desk 02:00:00:00:09:01 --servers 2 --kind ipxe --take
    [[ ${lines[0]} == "0.0.0.0 $start" ]]
    says "drover.address=10.50.0.11/24 " \
        get desk 10.50.0.222/24 "$(script_url 02:00:00:00:09:01 S9 10.50.0.1)"
    says "asked for its script" node_field p1 reason
    gets_no_answer desk 02:00:00:00:09:02 --servers 2
}

@test "a BMC gets its address and its router, and no file" {
    prints "10.11.0.7 router=10.11.0.254" ask lan 02:00:00:00:0c:ff --kind bmc --take
}

@test "UEFI HTTP boot is offered iPXE by URL" {
    local url=http://10.10.0.1:7780/boot/snponly.efi
    prints "10.10.3.3 $url for=HTTPClient" ask lan 02:00:00:00:0c:01 --kind http --verbose
    says "Content-Length: $(stat -Lc %s /usr/lib/ipxe/snponly.efi)" \
        on_head curl -sI --noproxy '*' $url
    on_head curl -s --noproxy '*' $url | cmp - /usr/lib/ipxe/snponly.efi
}

@test "a node on the wrong network, or served by another DHCP server, is told apart" {
    gets_no_answer remote 02:00:00:00:0c:01
    is_stuck k1 "step 'address' failed" "through the relay 10.40.0.254"
    plug rogue eth0 br0 10.10.99.1/16
    in_lab_background timeout 60 ip netns exec rogue dnsmasq --no-daemon --conf-file=/dev/null \
        --port=0 --leasefile-ro --no-ping --dhcp-range=10.10.99.2,10.10.99.9 --dhcp-ignore=tag:!known \
        --dhcp-host=02:00:00:00:0c:01,10.10.99.2
    ask lan 02:00:00:00:0c:01 --servers 2 --take
    wait_until 10 is_stuck k1 "step 'address' failed" "another DHCP server, 10.10.99.1"
}

@test "with the head's address gone, no DHCP answer is put down to that" {
    on_head ip address del 10.50.0.1/24 dev campus
    run -1 on_head drover doctor
    diagnosed campus failure "step 'address'" "does not have the address 10.50.0.1"
    on_head ip address add 10.50.0.1/24 dev campus
    on_head ip link set campus down
    diagnosed campus failure "is down"
    on_head ip link set campus up
}

@test "a card that the image cannot drive is named, and so is a node that cannot reach the head" {
    fetch_all() {
        local url
        url=$(get lan "$1" "http://10.10.0.1:7780/boot/script?mac=$2&card=$3" |
            awk '$1 == "initrd" { print $2; exit }')
        get lan "$1" "$url" >/dev/null
    }
    fetch_all 10.10.2.4/16 02:00:00:00:0a:04 01:15:b3:10:17
    is_stuck a4 "stage 'network'" "tiny@1 has no driver" 15b3:1017
    fetch_all 10.10.2.3/16 02:00:00:00:0a:33 ""
    inside lan ip address add 10.10.2.3/16 dev eth0
    wait_until 60 is_stuck a3 "stage 'link' is stuck" 7781
}

@test "an image without a kernel fails the doctor before any node boots, as does a missing head" {
    mkdir -p "$LAB/bare/etc"
    sed 's/image: tiny/image: bare/' "$LAB/rack.yaml" >"$LAB/bare.yaml"
    on_head drover apply "$LAB/bare.yaml"
    diagnosed images failure "step 'script'" "no image 'bare'"
    on_head drover image import bare "$LAB/bare"
    diagnosed images failure "step 'script'" "no kernel"
    on_head curl -s --noproxy '*' "$(script_url 02:00:00:00:0c:01 "")"
    is_stuck k1 "step 'script' failed" "no kernel"
    lab fault head-kill
    run -1 on_head drover doctor --json
    [[ $(jq -r '.[0] | .check + " " + .result' <<<"$output") == "droverd failure" ]]
}
