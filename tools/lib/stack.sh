# shellcheck shell=bash disable=SC2154  # sourced after common.sh, packages.sh and roots.sh
# The life of one private systemd, whose files lie in $stack.

policy='' recipe=default

check_stack_options() {
    [[ $recipe != */* && -f $top/policy/images/$recipe.toml ]] ||
        die "--image: no recipe '$recipe'; the shipped ones are:" \
            "$(basename -s .toml "$top"/policy/images/*.toml | xargs)"
    if [[ $policy ]]; then
        [[ -d $policy ]] || die "--policy: $policy is not a directory"
        policy=$(realpath "$policy")
    fi
}

# The processes of the stack in $1 must be gone, or dying.
remove_cgroups() {
    local cgroup
    if [[ -e $1/cgroups ]]; then
        while read -r cgroup; do
            for _ in {1..200}; do
                [[ -d $cgroup ]] || break
                find "$cgroup" -depth -type d -delete 2>/dev/null || sleep 0.05
            done
        done <"$1/cgroups"
        rm "$1/cgroups"
    fi
}

remove_stack() {
    remove_cgroups "$1"
    rm -rf --one-file-system "$1"
}

# A run that was killed outright takes its processes with it, but leaves files and an open lock.
claim_stack_directory() {
    local other parent_lock
    mkdir -p "$cache/stacks"
    exec {parent_lock}<"$cache/stacks"
    flock "$parent_lock"
    for other in "$cache"/stacks/*/; do
        if [[ -d $other ]]; then
            ( { flock --nonblock 9 && remove_stack "$other"; } 9<"$other") 2>/dev/null || true
        fi
    done
    stack=$(mktemp -d "$cache/stacks/XXXXXX")
    exec {stack_lock}<"$stack"
    flock "$stack_lock"
    exec {parent_lock}<&-
    chmod 755 "$stack"
}

# From outside, the cached image is reached through links. Inside, it is mounted over them.
lay_out_stack() {
    local image
    mkdir -p "$stack"/{bin,run,state,scratch,etc,root,images/store}
    if [[ ! -e $stack/install ]]; then
        in_build install_into "$stack/install"
        [[ -z ${CORDON_STACK_OVERLAY-} ]] || cp -a "$CORDON_STACK_OVERLAY/." "$stack/install"
    fi
    cp -a "$image_cache/promoted" "$stack/images"
    for image in "$image_cache"/store/*; do
        mkdir "$stack/images/store/${image##*/}"
        ln -s "$image"/* "$stack/images/store/${image##*/}"
    done
    if [[ $policy ]]; then
        printf '#!/bin/bash\n[[ $EUID == 0 && " $* " == *" policy "* ]] && %s\nexec %q "$@"\n' \
            "$(printf '%q ' "$top/tools/lib/copy-policy" "$policy" "$stack")" \
            "$stack/install/usr/bin/cordon" >"$stack/bin/cordon"
        chmod 755 "$stack/bin/cordon"
    else
        ln -s ../install/usr/bin/cordon "$stack/bin"
    fi
}

inside() { nsenter --all --target "$systemd_pid" env -i PATH=/usr/sbin:/usr/bin "$@" </dev/null; }

boot() {
    setsid setpriv --pdeathsig KILL "$top/tools/lib/boot-stack" start \
        "$stack" "$clean_root" "$image_cache" </dev/null >"$stack/boot.log" 2>&1 {stack_lock}<&- &
    supervisor_pid=$!
    local deadline=$((SECONDS + 300))
    until [[ -e $stack/run/booted ]]; do
        if ! kill -0 "$supervisor_pid" 2>/dev/null || ((SECONDS > deadline)); then
            cat "$stack/boot.log" >&2
            die "the private systemd did not start"
        fi
        sleep 0.02
    done
    rm "$stack/run/booted"
    systemd_pid=$(<"$stack/pid")
}

# add_to_policy TOML: defaults.toml gets these keys unless it sets them, also when it is replaced.
add_to_policy() {
    echo "$1" >>"$stack/added.toml"
    "$top/tools/lib/merge-policy" "$stack"
}

# start_daemons [DAEMON...]: starts the four that every Cordon has, and those that are named.
# One that fails is reported and COMMAND still runs: it may be `cordon policy check`.
start_daemons() {
    local units=(brokerd collectd egressd spawnd "$@")
    units=("${units[@]/#/cordon-}")
    if ! inside timeout 120 systemctl start --quiet "${units[@]/%/.socket}" "${units[@]}" >&2; then
        say "a daemon did not start:"
        inside journalctl --no-pager --lines 20 --unit 'cordon-*' >&2
    fi
}

clean_up() {
    trap '' INT TERM HUP
    if [[ ${supervisor_pid-} ]]; then
        kill -KILL "${systemd_pid:-$supervisor_pid}" 2>/dev/null || true
        wait "$supervisor_pid" 2>/dev/null || true
    fi
    [[ -z ${stack-} ]] || remove_stack "$stack"
}

# at_exit FUNCTION: calls it however we end, short of SIGKILL.
at_exit() {
    # shellcheck disable=SC2064  # the name is meant to be put in now
    trap "$1" EXIT
    trap 'exit 129' HUP
    trap 'exit 130' INT
    trap 'exit 143' TERM
}

prepare_stack() {
    install_packages "${build_packages[@]}" "${stack_packages[@]}"
    prepare_clean_root
    prepare_image "$recipe"
    claim_stack_directory
    lay_out_stack
}

# run_command [NAME=VALUE...] COMMAND...: exits with its status.
# COMMAND runs in the background only so that signals reach us, and through us COMMAND.
run_command() {
    local child status=0
    env --default-signal=INT,QUIT "$@" <&0 {stack_lock}<&- &
    child=$!
    trap 'kill -TERM "$child"' TERM
    trap 'kill -HUP "$child"' HUP
    trap '[[ -t 0 ]] || kill -INT "$child"' INT # a terminal signals COMMAND itself
    while kill -0 "$child" 2>/dev/null; do wait "$child" || true; done
    wait "$child" || status=$?
    exit "$status"
}
