# Helpers for the tests of images. Load ../helpers first.

image() { on_head drover image "$@"; }

# image_field IMAGE KEY: a key of `drover image show --json`.
image_field() { image show --json "$1" | jq -r ".$2"; }

stored_files() { find "$LAB/state/images" -type f | sort; }

chunk_file() { echo "$LAB/state/images/chunks/${1:0:2}/$1"; }

# chunk_of IMAGE PATH: a chunk from the middle of a large file.
chunk_of() {
    local copy=$BATS_FILE_TMPDIR/chunk_of.squashfs offset record
    image export "$1" "$copy"
    offset=$(rdsquashfs --stat "$2" "$copy" | awk '/^Blocks start:/ { print $3 + 600000 }')
    rm "$copy"
    while read -r record; do
        if ((offset -= 16#${record:64}, offset < 0)); then
            echo "${record:0:64}"
            return
        fi
    done < <(od -An -v -tx1 -j8 -w36 "$(chunk_file "$(image_field "$1" digest)")" | tr -d ' ')
    return 1
}

damage_chunk() { printf rotten | dd of="$(chunk_file "$1")" bs=1 seek=9 conv=notrunc status=none; }

# says TEXT COMMAND...: whether the command prints that, among other things.
says() {
    local printed
    printed=$("${@:2}" 2>&1) || true
    [[ $printed == *"$1"* ]] || {
        echo "'$1' is not in '$printed'" >&2
        return 1
    }
}
