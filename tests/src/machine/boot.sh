#!/usr/bin/env bash
# Usage: boot.sh BASE FOLDER COMMANDS INIT...
# The first process of new namespaces. It makes an overlay of BASE in FOLDER its root, with COMMANDS (the sylvite binary,
# or the bin folder of Salt's virtual environment) installed there, and then becomes INIT.
set -euo pipefail
base=$1 folder=$2 commands=$3
shift 3

mount -t tmpfs tmpfs "$folder"
cd "$folder"
mkdir upper work root
mount -t overlay overlay -o "lowerdir=$base,upperdir=upper,workdir=work" root
cd root

read_only() { mount --bind "$1" "$2" && mount -o remount,bind,ro "$2"; }

# Of the kernel's settings it may change only those of its own network.
mount -t proc proc proc
mount --bind proc/sys/net /mnt
read_only proc/sys proc/sys
mount --move /mnt proc/sys/net
[ ! -e proc/sysrq-trigger ] || read_only proc/sysrq-trigger proc/sysrq-trigger
mount -t sysfs -o ro sysfs sys
mount -t cgroup2 none sys/fs/cgroup
mount -t tmpfs -o mode=755 tmpfs run
mount -t tmpfs -o mode=755 tmpfs dev
cp -a /dev/{null,zero,full,random,urandom,tty} dev
mkdir dev/pts dev/shm
install -d -m 1777 run/lock
mount -t devpts -o newinstance,ptmxmode=666 devpts dev/pts
mount -t tmpfs tmpfs dev/shm
ln -s pts/ptmx dev/ptmx
ln -s /proc/self/fd dev/fd
for pair in 0:stdin 1:stdout 2:stderr; do ln -s "fd/${pair%:*}" "dev/${pair#*:}"; done

names=(salt salt-call salt-key salt-master salt-minion salt-run)
if [ -d "$commands" ]; then
    mkdir -p opt/salt/{bin,lib}
    read_only "$commands/../lib" opt/salt/lib
    ln -s /usr/bin/python3 opt/salt/bin/python
    printf 'home = /usr/bin\ninclude-system-site-packages = true\n' >opt/salt/pyvenv.cfg
    for name in "${names[@]}"; do
        sed '1c#!/opt/salt/bin/python' "$commands/$name" | install /dev/stdin "usr/bin/$name"
    done
else
    touch usr/bin/sylvite
    read_only "$commands" usr/bin/sylvite
    for name in "${names[@]}"; do ln -s sylvite "usr/bin/$name"; done
fi
mkdir -p etc/salt/minion.d srv/salt srv/pillar old
printf 'id: machine\nmaster: 127.0.0.1\nenable_fqdns_grains: False\n' >etc/salt/minion

pivot_root . old
cd /
export PATH=/usr/sbin:/usr/bin
hash -r
umount --lazy /old
rmdir /old
hostname machine
ip link set lo up
echo ready
exec setpriv --bounding-set=-sys_module,-sys_time,-sys_rawio env -i container=other "$@"
