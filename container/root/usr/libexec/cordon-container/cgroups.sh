# shellcheck shell=bash
# Gives systemd the container's own cgroups, writable. Engines mount them read-only.

cgroups=/sys/fs/cgroup

lacks_controller() {
    die "the container has no $1 controller, so a job's limits would not hold:" \
        "leave out --cgroups=disabled, and see that the host has that controller"
}

mount_cgroups() {
    local controllers
    controllers=$(cut -d: -f2 /proc/self/cgroup)
    umount --recursive --lazy "$cgroups" 2>/dev/null || true
    if [[ $controllers == *memory* ]]; then mount_v1 "$controllers"; else mount_v2; fi
}

mount_v1() {
    local hierarchy name
    mount -t tmpfs -o mode=755,nosuid,nodev,noexec tmpfs "$cgroups"
    for hierarchy in $1; do
        case ,$hierarchy, in
            ,name=systemd,) mount --mkdir -t cgroup -o none,name=systemd cgroup "$cgroups/systemd" ;;
            *,cpu,* | *,cpuacct,* | *,memory,* | *,pids,* | *,blkio,* | *,devices,*)
                mount --mkdir -t cgroup -o "$hierarchy" cgroup "$cgroups/$hierarchy"
                for name in ${hierarchy//,/ }; do
                    [[ -e $cgroups/$name ]] || ln -s "$hierarchy" "$cgroups/$name"
                done
                ;;
        esac
    done
    for name in cpu memory pids; do [[ -e $cgroups/$name ]] || lacks_controller "$name"; done
    grep -q ^0:: /proc/self/cgroup ||
        die "a job's CPU time cannot be counted: the host needs cgroup v2, alone or beside v1"
    mount --mkdir -t cgroup2 cgroup2 "$cgroups/unified"
    require_own_cgroup "$cgroups/unified"
}

# A cgroup with processes cannot hand controllers down. Once it does, the engine puts what
# `docker exec` starts beside process 1.
mount_v2() {
    local name process
    mount -t cgroup2 -o nosuid,nodev,noexec cgroup2 "$cgroups"
    for name in cpu memory pids; do
        grep -qw "$name" "$cgroups/cgroup.controllers" || lacks_controller "$name"
    done
    require_own_cgroup "$cgroups"
    mkdir -p "$cgroups/init.scope"
    for _ in {1..50}; do
        for process in $(<"$cgroups/cgroup.procs"); do
            echo "$process" 2>/dev/null >"$cgroups/init.scope/cgroup.procs" || true # it has ended
        done
        echo +cpu +memory +pids 2>/dev/null >"$cgroups/cgroup.subtree_control" && return
        sleep 0.1
    done
    die "the container's cgroup does not hand its controllers down"
}

# systemd would take over a cgroup that we share. Only v2 lists the processes of other pid
# namespaces, as 0. An early `docker exec` is one of those for a moment.
require_own_cgroup() {
    for _ in {1..20}; do
        grep -qx 0 "$1/cgroup.procs" || return 0
        sleep 0.1
    done
    die "the container has no cgroup of its own: leave out --cgroups=disabled"
}
