# shellcheck shell=bash
# Completion for Sylvite's commands, in bash.
_sylvite() {
    local line=${COMP_LINE:0:COMP_POINT} word kept candidate
    # bash replaces only what follows the last = or : of a word.
    word=${line##* }
    kept=${word%"$2"}
    [[ $word == [\'\"]* ]] && kept=
    COMPREPLY=()
    while IFS= read -r candidate; do
        [[ $candidate == *= ]] && compopt -o nospace 2>/dev/null
        # An id is a minion's own word, so it must reach the line as text.
        if [[ $word == [\'\"]* ]]; then
            [[ $candidate == *[\'\"\$\`\\!]* ]] && continue
        else
            printf -v candidate %q "${candidate#"$kept"}"
        fi
        COMPREPLY+=("${candidate//\\,/,}")
    done < <(sylvite complete "$line" 2>/dev/null)
}
complete -o default -F _sylvite COMMANDS
