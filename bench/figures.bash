# Shared by the benchmarks that print a table of targets.

missed=0

# median NUMBER...
median() { printf '%s\n' "$@" | sort -g | sed -n "$((($# + 1) / 2))p"; }

# quotient A B
quotient() { awk -v a="$1" -v b="$2" 'BEGIN { print a / b }'; }

# rounded NUMBER: to three digits, or whole.
rounded() { awk -v x="$1" 'BEGIN { printf(x >= 100 ? "%.0f" : "%.3g", x) }'; }

# judge TEXT VALUE OPERATOR TARGET: prints the row and its verdict, and counts a miss.
judge() {
    local verdict=holds
    awk -v value="$2" -v target="$4" "BEGIN { exit !(value != \"\" && value + 0 $3 target) }" || {
        verdict=MISSED
        missed=$((missed + 1))
    }
    printf '%s %9s %2s %-5s %s\n' "$1" "$(rounded "$2")" "$3" "$4" "$verdict"
}

# anonymous_kib PID: its resident memory, without files.
anonymous_kib() { awk '$1 == "RssAnon:" { print $2 }' "/proc/$1/status"; }

# patiently SECONDS COMMAND...: tries until it succeeds.
patiently() {
    local deadline=$((SECONDS + $1))
    until "${@:2}" &>/dev/null; do
        ((SECONDS < deadline)) || {
            echo "not within $1 s: ${*:2}" >&2
            return 1
        }
        sleep 0.1
    done
}
