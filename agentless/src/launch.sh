# shellcheck shell=sh
# Starts the agent from a private folder, and first asks for it on stdin if it is not there.
# It is sent as one line, with a blank for each line end, so every statement ends in a semicolon.
# Arguments: thin_dir, set_path, cmd_umask, the way of keeping, a word for this call alone, and ARCH-HASH-SIZE of each agent.
base=$1 path=$2 mask=$3 keeping=$4 word=$5;
shift 5;
set -f;

# The client looks for these, which must not be in the script's own text.
cue() { printf "[%s:%s]" sylvite "$*"; };
refuse() { echo "$*" >&2; return 1; };

# Each judges by one look, so that nothing can be swapped between two.
# shellcheck disable=SC2046
look() { set -- $(LC_ALL=C ls -ldn "$1" 2>/dev/null); mode=$1 owner=$3 bytes=$5; };
is_safe() {
    look "$1";
    case $owner in 0 | "$uid" | "${SUDO_UID:-0}") ;; *) return 1 ;; esac;
    case $mode in d????-??-?* | d????????t*) ;; *) return 1 ;; esac;
};
is_private() { look "$1"; case $owner$mode in "$uid"drwx--[-S]---*) ;; *) return 1 ;; esac; };
is_whole() { look "$1"; [ "$bytes" = "${name##*-}" ]; };

settle() {
    [ -z "$base" ] || [ -d "$1" ] || (umask 022 && mkdir -p "$1") || return;
    top=$(cd -P "$1" && pwd) || return;
    is_safe "$top" || refuse "Other users could tamper with $top." || return;
    shared=${top%/}/.sylvite-$uid;
    case $keeping in once | wipe) dir=$shared-$word ;; *) dir=$shared ;; esac;
    agent=$dir/agent-$name part=$dir/part-$word;
    [ -e "$dir" ] || (umask 077 && mkdir "$dir") || [ -e "$dir" ] || return;
    is_private "$dir" || refuse "$dir is not private to this user." || return;
    is_whole "$agent" && return;
    (echo : >"$part" && chmod 700 "$part" && "$part") && return;
    rm -f "$part";
    rmdir "$dir" 2>/dev/null;
    refuse "No program can be kept and run in $top.";
};

clean_up() {
    rm -f "$part";
    [ "$dir" = "$shared" ] || rm -rf "$dir";
    [ "$keeping" = wipe ] && is_private "$shared" && rm -rf "$shared";
};

# shellcheck disable=SC2016
case $path in
    *'$PATH'*) export PATH="${path%%'$PATH'*}$PATH${path#*'$PATH'}" ;;
    ?*) export PATH="$path" ;;
esac;
if [ -t 0 ]; then stty raw -echo -iexten || exit; fi;

system=$(uname -sm) && uid=$(id -u) || exit;
case $system in
    "Linux armv7"* | "Linux armv8l") arch=armv7 ;;
    "Linux "*) arch=${system#* } ;;
    *) arch=$system ;;
esac;
for name in "$@" ""; do case $name in "$arch"-*) break ;; esac; done;
[ -n "$name" ] || { cue send "$arch"; exit 1; };

case $base in
    "") settle /var/tmp || settle "$HOME" || settle /tmp || settle /dev/shm ;;
    /*) settle "$base" ;;
    *) settle "$HOME/${base#*/}" ;;
esac || refuse "There is no folder for the agent. Name one as thin_dir in the roster." || exit;
trap clean_up EXIT;
trap "exit 1" HUP INT PIPE TERM;

if [ "$keeping" = renew ] || ! is_whole "$agent"; then
    cue send "$arch";
    head -c "${name##*-}" >"$part" && is_whole "$part" && chmod 700 "$part" && mv -f "$part" "$agent" ||
        refuse "The agent could not be written to $dir." || exit;
fi;

[ -z "$mask" ] || umask "$mask";
[ "$dir" = "$shared" ] && exec "$agent" visit "$dir";
"$agent" visit "$dir";
