#compdef COMMANDS
# Completion for Sylvite's commands, in zsh.
_sylvite() {
    local -a found
    found=(${(f)"$(sylvite complete "${words[1,CURRENT-1]} $compstate[quote]$PREFIX" 2>/dev/null)"})
    (( $#found )) || { _files; return }
    compadd -S '' -- ${(M)found:#*=}
    compadd -- ${found:#*=}
}
if [[ $funcstack[1] == _sylvite ]]; then _sylvite "$@"; else compdef _sylvite COMMANDS; fi
