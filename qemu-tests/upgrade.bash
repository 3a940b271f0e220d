# Stand-ins for another release of Drover.

copy_release() { cp -a "$DROVER_BUILD/bin" "$1"; }

# next_release FOLDER: its agent logs "is LINKED", and its block server differs too.
next_release() {
    copy_release "$1"
    LC_ALL=C sed -i 's/%s is linked to the head/%s is LINKED to the head/' "$1/drover-agent"
    LC_ALL=C sed -i 's/cannot /Cannot /' "$1/drover-blockd"
}
