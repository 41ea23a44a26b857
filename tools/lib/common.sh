# shellcheck shell=bash disable=SC2034  # the scripts that source this use its variables
# What every script in tools/ starts with.

shopt -s inherit_errexit
top=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd -P)
cache=${CORDON_DEV_CACHE:-/var/cache/cordon-dev}
build=${CORDON_BUILD_DIR:-$top/build}
callers_path=$PATH
PATH=$PATH:/usr/sbin:/sbin
. "$top/tools/lib/platform.sh"

say() { printf '%s: %s\n' "${0##*/}" "$*" >&2; }
die() { say "$*"; exit 1; }

require_root() {
    ((EUID == 0)) || die "this needs root: run it with sudo"
}

# cached PATH COMMAND...: unless PATH exists, has COMMAND fill a directory, given as its last
# argument, and renames that to PATH. Of several callers at once, one does the work.
cached() {
    local path=$1
    shift
    [[ -e $path ]] && return
    (
        umask 022
        mkdir -p "${path%/*}"
        exec 9>"$path.lock"
        flock --nonblock 9 || { say "waiting for another run to make $path"; flock 9; }
        [[ -e $path ]] && exit
        rm -rf --one-file-system "$path.partial"
        mkdir "$path.partial"
        "$@" "$path.partial" </dev/null >&2
        mv "$path.partial" "$path"
    )
}

# A short key for whatever is on standard input.
cache_key() { sha256sum | cut -c1-16; }

# in_build COMMAND...: runs COMMAND with $build configured, and locked against other runs.
in_build() {
    mkdir -p "$build"
    (
        flock 9
        export CCACHE_NOHASHDIR=1 CCACHE_BASEDIR=$top # clones share their cache
        if [[ ! -e $build/build.ninja ]]; then
            say "configuring the build"
            meson setup --prefix=/usr -Doptimization="${CORDON_OPTIMIZATION:-2}" "$build" "$top"
        fi
        "$@"
    ) 9<"$build" </dev/null >&2
}

# Builds the named targets, or all. Silent when there is nothing to do.
compile() {
    [[ $(ninja -C "$build" -n "$@") == *"no work to do"* ]] && return
    [[ $* == build.ninja ]] || say "compiling"
    ninja -C "$build" -j "$(nproc)" "$@"
}

# Builds what is installed, and so no test, and installs it below the directory $1.
install_into() {
    local targets
    compile build.ninja
    mapfile -t targets < <(/usr/bin/python3 -c '
import json, os, sys
for target in json.load(open(sys.argv[1] + "/meson-info/intro-targets.json")):
    if target["installed"]:
        print(*(os.path.relpath(file, sys.argv[1]) for file in target["filename"]), sep="\n")
' "$build")
    compile build.ninja "${targets[@]}"
    (umask 022 && meson install -C "$build" --no-rebuild --quiet --destdir "$1")
}
