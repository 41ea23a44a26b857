# shellcheck shell=sh
# Whether the scripts can work on this machine. This is read before anything else, also on macOS,
# so it keeps to POSIX.

unfit() {
    printf '%s: %s\n' "${0##*/}" "$1" >&2
    printf '%s\n' "${2:-With Docker or Podman, Cordon can run as a container: see docs/container.md.}" >&2
    exit 1
}

require_processor() {
    case $1 in
        x86_64 | amd64 | aarch64 | arm64) ;;
        *) unfit "this needs an x86-64 or arm64 system, and this one is $1" \
            "So does the container of docs/container.md. Run Cordon on another host: see docs/clients.md." ;;
    esac
}

# Debian's testing and unstable have no VERSION_ID.
require_distribution() (
    ID='' VERSION_ID='' PRETTY_NAME='an unknown Linux'
    # shellcheck source=/dev/null
    [ ! -r /etc/os-release ] || . /etc/os-release
    case $ID:$VERSION_ID in
        debian:[0-9] | debian:1[01] | ubuntu:1?.* | ubuntu:2[0-3].*) ;;
        debian:* | ubuntu:*) exit 0 ;;
    esac
    unfit "this needs Debian 12 or Ubuntu 24.04, or a later one, and this is $PRETTY_NAME"
)

# A container is known by what it forbids: some virtual machines carry a container's marks.
require_namespaces() {
    [ "$(id -u)" = 0 ] || unfit "this needs root: run it with sudo"
    refusal=$(unshare --cgroup --mount --pid --net --uts --ipc --fork unshare --user true 2>&1) ||
        unfit "cannot make namespaces ($refusal): use a host or a virtual machine, not a container"
}

require_cgroups() {
    if [ -e /sys/fs/cgroup/cgroup.controllers ]; then
        [ ! -d /run/systemd/system ] || return 0
        # Only the machine's top cgroup has no type, and can hand controllers down while we are in it.
        our_cgroup=/sys/fs/cgroup$(sed -n 's/^0:://p' /proc/self/cgroup)
        [ -w "$our_cgroup" ] && [ ! -e "$our_cgroup/cgroup.type" ] && return
    elif [ -w /sys/fs/cgroup/memory/cgroup.procs ]; then
        return
    fi
    unfit "cannot make cgroups with limits: use a host or a virtual machine, not a container"
}

require_system() {
    case $(uname -s) in
        Linux) ;;
        Darwin) unfit "this needs Linux, and this is macOS" ;;
        *) unfit "this needs Linux, and this is $(uname -s)" ;;
    esac
    require_processor "$(uname -m)"
    require_distribution || exit
    require_processor "$(dpkg --print-architecture)" # a 32-bit system can have a 64-bit kernel
    require_namespaces
}

require_platform() {
    require_system
    require_cgroups
}
