#!/usr/bin/env bash
# Usage: sshd.sh AGENT
# The first process of new namespaces. It makes `root`, a system of BusyBox with no Python, and runs sshd in there.
# The passwords are NAME-secret. The login shell of ann is tcsh, and that of bob is fish.
set -euo pipefail
agent=$1
mkdir root
mount --bind root root
mount -o remount,bind,suid,dev,exec root
cd root
mkdir -p bin dev/pts etc/pam.d noexec proc root run/sshd tmp var/tmp
chmod 1777 tmp var/tmp

libraries() { ldd "$@" | awk '$2 == "=>" { print $3 } $1 ~ /^\/.*[^:]$/ { print $1 }' | sort -u; }
shopt -s nullglob
programs=(/usr/sbin/sshd /usr/lib/openssh/sshd-* /usr/bin/{sudo,dash,tcsh,fish} /usr/libexec/sudo/sudoers.so
    /usr/lib/*/security/pam_{unix,permit}.so)
# shellcheck disable=SC2046
cp --parents --dereference --preserve=mode "${programs[@]}" $(libraries "${programs[@]}" "$agent") .
cp /bin/busybox bin
chroot . /bin/busybox --install -s /bin

echo 'sshd:x:100:100::/run/sshd:/bin/false' >etc/passwd
for account in root:0:/root:/bin/sh ann:1001:/home/ann:/usr/bin/tcsh bob:1002:/home/bob:/usr/bin/fish cy:1003:/home/cy:/bin/sh; do
    IFS=: read -r name uid home shell <<<"$account"
    echo "$name:x:$uid:$uid::$home:$shell" >>etc/passwd
    echo "$name:x:$uid:" >>etc/group
    echo "$name:$(bin/busybox mkpasswd -m sha512 "$name-secret"):20000::::::" >>etc/shadow
    install -d -o "$uid" -g "$uid" ".$home"
done
printf 'Defaults:bob requiretty\nann ALL=(ALL) ALL\nbob ALL=(ALL) NOPASSWD: ALL\n' >etc/sudoers
modules=(/usr/lib/*/security/pam_unix.so)
printf 'auth required %s nodelay\n' "${modules[0]}" >etc/pam.d/sudo
printf '%s required %s\n' account "${modules[0]/unix/permit}" session "${modules[0]/unix/permit}" >>etc/pam.d/sudo
printf '%s: files\n' passwd group shadow hosts >etc/nsswitch.conf
printf 'ID=busybox\nNAME=BusyBox\n' >etc/os-release
echo '127.0.0.1 bare localhost' >etc/hosts
hostname bare

cp -a /dev/{null,urandom,tty} dev
mount -t devpts -o newinstance,ptmxmode=666 devpts dev/pts
ln -s pts/ptmx dev/ptmx
mount -t proc proc proc
mount -t tmpfs -o noexec tmpfs noexec
# The config names its files as they are outside.
node=${PWD%/root}
mkdir -p ".$node"
cp ../{sshd_config,host_key,user_key.pub} ".$node"
exec chroot . /usr/sbin/sshd -D -e -f "$node/sshd_config"
