# shellcheck shell=bash disable=SC2154  # common.sh sets top and cache
# The file systems that are built once and cached outside the checkout.

host_suite() { sed -n 's/^VERSION_CODENAME=//p' /etc/os-release; }

# Ubuntu keeps some of our dependencies in universe. Debian's suites have no such component.
components() {
    if grep -qx ID=ubuntu /etc/os-release && [[ $1 == "$(host_suite)" ]]; then
        echo main,universe
    else
        echo main
    fi
}

is_native() { [[ $1 == "$(dpkg --print-architecture)" ]]; }

# for_architecture ARCHITECTURE COMMAND...: the roots and images that COMMAND makes are for it.
for_architecture() {
    if is_native "$1"; then
        "${@:2}"
    else
        install_packages qemu-user-static
        CORDON_ARCHITECTURE=$1 PATH=$top/tools/lib/foreign:$PATH emulating "$@"
    fi
}

image_key() {
    cat "$top/policy/images/$1.toml" "$top"/image/cordon_image/{bootstrap,conda,debian,finish}.py |
        cache_key
}

# Sets image_cache to an image directory in which the shipped recipe $1 is promoted as `default`.
prepare_image() {
    image_cache=$cache/image-$(image_key "${1:-default}")
    cached "$image_cache" build_image "${1:-default}"
}

# Sets image_cache to an image directory with the default image for architecture $1 in its store.
prepare_image_for() {
    if is_native "$1"; then
        prepare_image default
    else
        image_cache=$cache/image-$1-$(image_key default)
        cached "$image_cache" build_foreign_image "$1"
    fi
}

build_foreign_image() {
    say "building the default image for $1 (once; emulated, so up to an hour)"
    CORDON_IMAGE_DIR=$2 for_architecture "$1" "$top/image/cordon-image" build \
        "$top/policy/images/default.toml" --rules "$top/policy/rules"
}

build_image() {
    say "building the image '$1' (once; a few minutes)"
    CORDON_IMAGE_DIR=$2 "$top/image/cordon-image" build "$top/policy/images/$1.toml" \
        --rules "$top/policy/rules" --promote
    CORDON_IMAGE_DIR=$2 "$top/image/cordon-image" promote "$1" --as default
}

# Sets clean_root to a minimal system of the host's release, with our run-time dependencies only.
prepare_clean_root() {
    local release extra
    read -ra extra <<<"${CORDON_STACK_PACKAGES-}"
    runtime_packages+=("${extra[@]}")
    release=$(grep -E '^(ID|VERSION_CODENAME)=' /etc/os-release)
    clean_root=$cache/root-$(cache_key <<<"$release ${runtime_libraries[*]} ${runtime_packages[*]}")
    cached "$clean_root" build_clean_root
}

build_clean_root() {
    say "building a clean root for the private systemd (once; about a minute)"
    local suite library file packages=("${runtime_packages[@]}")
    suite=$(host_suite)
    # Library packages carry their soname, which differs from release to release.
    for library in "${runtime_libraries[@]}"; do
        file=$(realpath -e "$(cc -print-file-name="lib$library.so")")
        packages+=("$(dpkg-query --search "*/${file##*/}" | sed -n '1s/:.*//p')")
    done
    unshare --mount mmdebstrap --mode=root --variant=essential --components="$(components "$suite")" \
        --dpkgopt='path-exclude=/usr/share/'{doc,man,locale}'/*' \
        --include="${packages[*]}" "$suite" "$1"
}

# debian_root SUITE DEPENDENCIES [ARCHITECTURE]: prints the path of a minimal Debian that satisfies
# them.
debian_root() {
    local path architecture=${3:-$(dpkg --print-architecture)}
    path=$cache/$1-$(cache_key <<<"$2")
    is_native "$architecture" || path+=-$architecture
    cached "$path" build_debian_root "$1" "$2" "$architecture"
    echo "$path"
}

build_debian_root() {
    say "building a root of $1 for $3 (once)"
    for_architecture "$3" unshare --mount mmdebstrap --mode=root --variant=apt \
        --components="$(components "$1")" \
        --customize-hook="chroot \"\$1\" apt-get satisfy -y -qq '$2'" "$1" "$4"
}

# cross_root SUITE DEPENDENCIES ARCHITECTURE: the same, with our own architecture's programs, that
# one's libraries, a compiler for it, ccache and QEMU.
cross_root() {
    local path
    path=$cache/$1-$(cache_key <<<"$2")-cross-$3
    cached "$path" build_cross_root "$@"
    echo "$path"
}

build_cross_root() {
    say "building a root of $1 that compiles for $3 (once)"
    local needed="build-essential:native, crossbuild-essential-$3:native, ccache:native, \
qemu-user:native, libc-dev, libstdc++-dev, $2"
    unshare --mount mmdebstrap --mode=root --variant=apt --components="$(components "$1")" \
        --architectures="$(dpkg --print-architecture),$3" --skip=check/qemu \
        --customize-hook="chroot \"\$1\" apt-get satisfy -y -qq -a $3 '$needed'" "$1" "$4"
}
