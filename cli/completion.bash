# shellcheck shell=bash disable=SC2207  # compgen prints one word a line
# Completion for `cordon`. Commands and options are read from its --help, so they cannot go stale.

_cordon() {
    local current=${COMP_WORDS[COMP_CWORD]} command=("$1") word help commands
    for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}" ''; do
        help=$("${command[@]}" --help 2>/dev/null)
        commands=$(sed -nE '/^(Commands:|  COMMAND)$/,/^$/s/^ {2,4}([a-z]+)  .*/\1/p' <<<"$help")
        [[ $word && $'\n'$commands$'\n' == *$'\n'"$word"$'\n'* ]] || break
        command+=("$word")
    done
    if [[ $current == -* ]]; then
        commands=$(grep -E '^  -' <<<"$help" | grep -oE -- '--[a-z][a-z-]+')
    fi
    COMPREPLY=($(compgen -W "$commands" -- "$current"))
}

complete -o default -F _cordon cordon
