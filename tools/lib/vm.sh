# shellcheck shell=bash
# What the tests on a booted system share.

choose_suite() {
    case $1 in
        12) echo bookworm ;;
        13) echo trixie ;;
        *) return 1 ;;
    esac
}

# What any of the packages depends on, without versions.
needs_of() {
    local one
    for one; do dpkg-deb --field "$one" Depends; done |
        sed 's/ ([^)]*)//g; s/, /\n/g' | sort -u | paste -s -d ,
}

# pack_disk FILES SYSTEM IMAGES UNIT DISK: an ext4 of FILES over SYSTEM, which starts UNIT at a boot.
# The image goes in built but not promoted: building it needs a network, and an hour's emulation.
pack_disk() {
    local files=$1 wanted=$1/etc/systemd/system/multi-user.target.wants
    mkdir -p "$files/var/lib/cordon-images" "$wanted"
    cp -al "$3/store" "$files/var/lib/cordon-images"
    cp "$4" "$wanted/.."
    ln -s "../${4##*/}" "$wanted"
    cp -aln "$2/." "$files"
    say "making the disk"
    mke2fs -q -t ext4 -d "$files" "$5" 12G >/dev/null
}
