# Helpers for the tests of discovery, DHCP and power. Load helpers and images first.

PROGRAMS=$(realpath "$(dirname "${BASH_SOURCE[0]}")/programs")

# inside NAMESPACE COMMAND...: in a network namespace of the lab's.
inside() { on_head ip netns exec "$@"; }

# plug NAMESPACE INTERFACE BRIDGE [ADDRESS]: cables it to a bridge of the head's.
plug() {
    on_head ip -force -batch - <<END
$([[ -e $LAB/run/netns-$1 ]] || echo "netns add $1")
link add $1-$2 master $3 up type veth peer $2 netns $1
END
    touch "$LAB/run/netns-$1"
    inside "$1" ip link set "$2" up
    [[ -z ${4:-} ]] || inside "$1" ip address add "$4" dev "$2"
}

# add_switch NAME [ADDRESS]: a bridge, with an address of the head's.
add_switch() {
    on_head ip link add "$1" up type bridge
    [[ -z ${2:-} ]] || on_head ip address add "$2" dev "$1"
}

# in_lab_background COMMAND...: runs until the lab ends.
in_lab_background() { on_head setsid -f "$@" </dev/null >>"$LAB/logs/background.log" 2>&1 3>&-; }

# Makes the subnet 10.40.0.0/24, on the bridge `far`, behind a router that relays DHCP.
add_relayed_subnet() {
    add_switch far
    plug router up0 br0 10.10.0.254/16
    plug router down0 far 10.40.0.254/24
    inside router sh -c 'echo 1 >/proc/sys/net/ipv4/ip_forward'
    on_head ip route add 10.40.0.0/24 via 10.10.0.254
    in_lab_background ip netns exec router dnsmasq --no-daemon --conf-file=/dev/null --port=0 \
        --dhcp-relay=10.40.0.254,10.10.0.1
}

# Makes the subnet 10.50.0.0/24, on the bridge `campus`, with a DHCP server that is not the head.
add_campus_subnet() {
    add_switch campus 10.50.0.1/24
    plug site eth0 campus 10.50.0.2/24
    in_lab_background ip netns exec site dnsmasq --no-daemon --conf-file=/dev/null --port=0 \
        --leasefile-ro --no-ping --dhcp-range=10.50.0.200,10.50.0.250
}

# ask NAMESPACE MAC [OPTION]...: prints the offers, and asks until it has them.
ask() { inside "$1" "$PROGRAMS/dhcp_client.py" eth0 "${@:2}"; }

gets_no_answer() { ! ask "$@" --tries 3; }

# machine_field NODE KEY: a key of `drover node machines --json`.
machine_field() { on_head drover node machines --json "$1" | jq -r ".[0].$2"; }

# diagnosed TEXT...: `drover doctor` has a line with all of these.
diagnosed() {
    local lines all text
    all=$(on_head drover doctor) || true
    lines=$all
    for text; do
        lines=$(grep -F -- "$text" <<<"$lines") || {
            printf "'%s' is not in:\n%s\n" "$text" "$all" >&2
            return 1
        }
    done
}

# is_stuck NODE TEXT...: both `node show` and `doctor` say all of these.
is_stuck() {
    local text
    for text in "${@:2}"; do
        says "$text" on_head drover node show "$1" || return
    done
    diagnosed "$@"
}
