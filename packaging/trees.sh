# shellcheck shell=bash disable=SC2154
# The files of each package, as they lie once installed. A part of scripts/package.

# lay_whole ROOT
lay_whole() {
    local root=$1 usr=$1/usr name arch
    install -Ds "$sylvite" "$usr/bin/sylvite"
    for name in $("$sylvite" man --list); do
        if [[ $name == salt* ]]; then
            ln -s sylvite "$usr/bin/$name"
            lay_page "$root" "$name" "$name"
        else
            lay_page "$root" "sylvite-$name" "$name"
        fi
    done
    lay_page "$root" sylvite
    for arch in "${!agents[@]}"; do install -D "${agents[$arch]}" "$usr/lib/sylvite/agents/sylvite-agent-$arch"; done
    lay_common "$root" sylvite salt-{master,syndic,api,minion,proxy@} sylvite-relay
    install -d "$root"/{etc/salt/{master,proxy}.d,srv/{salt,pillar}}
    cp -r README.md docs examples "$usr/share/doc/sylvite"
    lay_completion "$usr/share"
}

# lay_agent ROOT BINARY
lay_agent() {
    local name
    install -D "$2" "$1/usr/bin/sylvite-agent"
    for name in salt-minion salt-call; do
        ln -s sylvite-agent "$1/usr/bin/$name"
        lay_page "$1" "$name" "$name"
    done
    lay_common "$1" sylvite-agent salt-minion
}

# lay_common ROOT PACKAGE UNIT...
lay_common() {
    local root=$1 package=$2 unit
    shift 2
    for unit in "$@"; do install -Dm644 -t "$root/usr/lib/systemd/system" "packaging/systemd/$unit.service"; done
    install -Dm644 packaging/logrotate "$root/usr/lib/sylvite/logrotate"
    install -Dm644 LICENSE "$root/usr/share/doc/$package/copyright"
    install -m644 "$work/notices.gz" "$root/usr/share/doc/$package/third-party.gz"
    install -d "$root/etc/salt/minion.d"
}

# lay_page ROOT TITLE [COMMAND]
lay_page() {
    mkdir -p "$1/usr/share/man/man1"
    "$sylvite" man "${@:3}" | gzip -9n >"$1/usr/share/man/man1/$2.1.gz"
}

# lay_completion SHARE. bash and fish look for a file with the name of the command.
lay_completion() {
    local bash=$1/bash-completion/completions fish=$1/fish/vendor_completions.d zsh=$1/zsh/site-functions name
    mkdir -p "$bash" "$fish" "$zsh"
    "$sylvite" completion bash >"$bash/sylvite"
    "$sylvite" completion fish >"$fish/sylvite.fish"
    "$sylvite" completion zsh >"$zsh/_sylvite"
    # Debian's zsh looks here.
    install -Dm644 -t "$1/zsh/vendor-completions" "$zsh/_sylvite"
    for name in $("$sylvite" man --list | grep ^salt); do
        ln -s sylvite "$bash/$name"
        ln -s sylvite.fish "$fish/$name.fish"
    done
}
