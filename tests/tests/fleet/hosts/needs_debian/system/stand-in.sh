#!/bin/bash
# Plays the tool whose name it has, and keeps what that would change in /stand-in. Under its own name it sets that up.
cd /stand-in 2>/dev/null || true
last=${*: -1}

# The word that follows an option.
after() {
    local option=$1
    while shift && [ $# -gt 1 ]; do [ "$1" != "$option" ] || echo "$2"; done
}

case "${0##*/} $*" in
"stand-in ")
    chmod +x "$0"
    for tool in swapon swapoff lsmod modprobe rmmod semanage semodule setsebool restorecon; do
        ln -s "$0" "/usr/local/sbin/$tool"
    done
    modules=/lib/modules/$(uname -r)
    mkdir -p /stand-in /selinux /etc/selinux "$modules" && cd /stand-in || exit
    touch "$modules"/{kvm,tun,nfs,with-dash}.ko
    echo kernel/built-in.ko >"$modules/modules.builtin"
    printf '%s\n' 'nfs 100 1 nfsd' 'pcspkr 200 0' >loaded
    printf '%s\n' '#tun' pcspkr >/etc/modules-load.d/salt_managed.conf
    echo 'Filename Type Size Used Priority' >swaps
    mount --bind swaps /proc/swaps
    printf 0 >/selinux/enforce
    printf '# Modes\nSELINUX=permissive\nSELINUXTYPE=targeted\n' >/etc/selinux/config
    printf '%-30s (off  ,  off)  Allow %s\n' web_proxy proxies web_mail mail >booleans
    printf '%s\n' '100 apache pp' '100 zebra pp disabled' >modules
    printf '%-50s %-18s %s \n' '/old(/.*)?' 'all files' system_u:object_r:var_t:s0 >contexts
    printf '%-30s %-8s %s\n' http_port_t tcp '80, 443' old_port_t udp 7000 >ports
    ;;
swapon*) echo "$last file 1020 0 -2" >>swaps ;;
swapoff*) rest=$(grep -v "^$last " swaps) && echo "$rest" >swaps ;;
lsmod*) echo 'Module Size Used by' && cat loaded ;;
modprobe*)
    [ -e "/lib/modules/$(uname -r)/$1.ko" ] || { echo "modprobe: FATAL: Module $1 not found" >&2 && exit 1; }
    grep -q "^$1 " loaded || { echo "${1//-/_} 300 0" >>loaded && sort -o loaded loaded; }
    ;;
rmmod*) sed -i "/^$1 /d" loaded ;;
"semanage boolean -l") printf 'SELinux boolean State Default Description\n\n' && cat booleans ;;
"setsebool -P "*) sed -i -E "/^$2 /s/\(.*\)/($3  ,  $3)/" booleans ;;
setsebool*) sed -i -E "/^$1 /s/\(\w+/($2/" booleans ;;
"semodule -h") echo '     full    list all modules' ;;
"semodule -lfull") cat modules ;;
"semodule -e "*) sed -i "/ $2 /s/ disabled//" modules ;;
"semodule -d "*) sed -i "/ $2 /s/$/ disabled/" modules ;;
"semodule -i "*) [ -s "$2" ] && echo "400 $(basename "$2" .pp) pp" >>modules ;;
"semodule -r "*) sed -i "/ $2 /d" modules ;;
"semanage fcontext -l") cat contexts ;;
"semanage fcontext --add "*)
    printf '%-50s %-18s %s \n' "$last" 'all files' "system_u:object_r:$(after --type "$@"):s0" >>contexts
    ;;
"semanage fcontext --delete "*) rest=$(grep -vF "$last " contexts) && echo "$rest" >contexts ;;
"semanage port -l") cat ports ;;
"semanage port --add "*)
    port=$(printf '%s\n' "$@" | grep -x '[0-9-]*')
    printf '%-30s %-8s %s\n' "$(after --type "$@")" "$(after --proto "$@")" "$port" >>ports
    ;;
"semanage port --delete "*) sed -i "/ $last$/d" ports ;;
restorecon*)
    grep -qsx "$last" labelled && exit
    if [ "$1" = -n ]; then said='Would relabel'; else said=Relabeled && echo "$last" >>labelled; fi
    echo "$said $last from system_u:object_r:var_t:s0 to system_u:object_r:web_t:s0"
    ;;
*) echo "the stand-in does not know: ${0##*/} $*" >&2 && exit 2 ;;
esac
