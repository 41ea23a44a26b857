# shellcheck shell=bash
# Puts all that Cordon keeps into the one volume.

volume=/data
shipped=/usr/lib/cordon-container/image
images=/var/lib/cordon-images
declare -A places=(
    [policy]=/etc/cordon
    [store]=/var/lib/cordon
    [images]=$images
    [scratch]=/var/lib/cordon-scratch
    [gateway]=/var/lib/cordon-gateway
)

open_volume() {
    local part
    mountpoint --quiet "$volume" || die "there is no volume: add --volume cordon:$volume"
    [[ -w $volume && ,$(findmnt -no OPTIONS "$volume"), != *,noexec,* ]] ||
        die "the volume must be writable, and let the images' programs run: no ro or noexec"
    mkdir -p "$volume"/{policy,store,images,scratch,gateway}
    exec 9>"$volume/lock" # follow_journal keeps it
    flock --nonblock 9 || die "another container is using this volume"
    [[ -e $volume/policy/defaults.toml ]] || cp -a --no-clobber /etc/cordon/. "$volume/policy"
    for part in "${!places[@]}"; do mount --mkdir --rbind "$volume/$part" "${places[$part]}"; done
    # The units hide the secrets and the store by their usual paths, so there must be no other.
    umount --lazy "$volume"
    systemd-tmpfiles --create /usr/lib/tmpfiles.d/cordon*.conf
    add_shipped_image
}

# It is copied, so that a policy that pins it, and a rollback, outlast this container.
add_shipped_image() {
    local digest last='' current
    digest=$(ls "$shipped")
    [[ ! -e $images/shipped ]] || last=$(<"$images/shipped")
    [[ $digest != "$last" ]] || return 0
    if [[ ! -e $images/store/$digest ]]; then
        say "copying the default image into the volume (once; about 1 GB)"
        rm -rf "$images/arriving"
        cp -a "$shipped/$digest" "$images/arriving" &
        wait $! || die "the default image could not be copied into the volume"
        sync --file-system "$images"
        mv "$images/arriving" "$images/store/$digest"
    fi
    current=$(readlink "$images/promoted/default") || true
    if [[ -z $current || ${current##*/} == @("$last"|"$digest") ]]; then
        cordon image promote "$digest" --as default >&2
    else
        say "the default image stays the one that you promoted." \
            "For the shipped one: cordon image promote ${digest:0:12}"
    fi
    echo "$digest" >"$images/shipped.new"
    sync "$images/shipped.new"
    mv "$images/shipped.new" "$images/shipped"
}
