# shellcheck shell=bash disable=SC2154  # the script that sources this sets stack and root
# The stages that take a script into namespaces and cgroups of its own, below the caller's. Each
# executes the script again, with the next stage's name. The last, `isolated`, is the script's.

only_cgroup_v2() { [[ -e /sys/fs/cgroup/cgroup.controllers ]]; }

# Prints "CONTROLLERS|OUR CGROUP|MOUNT POINT" for each hierarchy, where v2 has no controllers.
hierarchies() {
    local controllers path mount
    while IFS=: read -r _ controllers path; do
        mount=/sys/fs/cgroup/${controllers#name=}
        [[ $controllers ]] || only_cgroup_v2 || mount=/sys/fs/cgroup/unified
        # Cordon does not use cpuset. A container engine insists on it.
        if [[ ($controllers != cpuset || ${needs_cpuset-}) && -e $mount/cgroup.procs ]]; then
            echo "$controllers|$path|${mount%/}"
        fi
    done <<<"$(</proc/self/cgroup)"
}

# On cgroup v2 a cgroup with processes cannot hand controllers down, so ask systemd for a new one.
start() {
    if only_cgroup_v2 && [[ -d /run/systemd/system ]]; then
        exec systemd-run --quiet --collect --scope --property Delegate=yes "$0" in_scope "$@"
    fi
    make_cgroups "$@"
}

in_scope() {
    local scope
    scope=/sys/fs/cgroup$(sed -n 's/^0:://p' /proc/self/cgroup)
    mkdir "$scope/supervisor"
    echo $$ >"$scope/supervisor/cgroup.procs"
    own_cgroup=$scope make_cgroups "$@"
}

make_cgroups() {
    local path mount parent controller
    hierarchies >"$stack/hierarchies"
    while IFS='|' read -r _ path mount; do
        parent=${own_cgroup:-$mount${path%/}}
        if only_cgroup_v2; then
            for controller in $(<"$parent/cgroup.controllers"); do
                echo "+$controller" >"$parent/cgroup.subtree_control" || {
                    echo "$parent has other processes: run this in a cgroup of its own"
                    exit 1
                }
            done
        fi
        echo "$parent/cordon-stack-${stack##*/}" >>"$stack/cgroups"
        mkdir "$parent/cordon-stack-${stack##*/}"
        if [[ $mount == */cpuset ]]; then # a new one has no CPUs
            cp "$parent"/cpuset.{cpus,mems} "$parent/cordon-stack-${stack##*/}"
        fi
    done <"$stack/hierarchies"
    exec unshare --mount --pid --net --uts --ipc --fork --kill-child "$0" join_cgroups "$@"
}

join_cgroups() {
    local outer_pid cgroup
    read -r outer_pid _ </proc/self/stat # still the host's /proc
    echo "$outer_pid" >"$stack/pid"
    while read -r cgroup; do echo 0 >"$cgroup/cgroup.procs"; done <"$stack/cgroups"
    exec unshare --cgroup "$0" isolated "$@"
}

mount_cgroups() {
    local controllers mount name
    only_cgroup_v2 || mount -t tmpfs -o mode=755 tmpfs "$root/sys/fs/cgroup"
    while IFS='|' read -r controllers _ mount; do
        case $controllers in
            '') mount --mkdir -t cgroup2 cgroup2 "$root$mount" ;;
            name=*) mount --mkdir -t cgroup -o "none,$controllers" cgroup "$root$mount" ;;
            *) mount --mkdir -t cgroup -o "$controllers" cgroup "$root$mount" ;;
        esac
        if [[ $controllers == *,* ]]; then
            for name in ${controllers//,/ }; do ln -s "$controllers" "$root/sys/fs/cgroup/$name"; done
        fi
    done <"$stack/hierarchies"
}
