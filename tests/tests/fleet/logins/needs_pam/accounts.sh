#!/bin/sh
# Stands in for salt-master, and runs it where /etc has accounts and PAM services that nothing else sees.
set -eu
[ "${1:-}" = inside ] || exec unshare -m "$0" inside "$@"
shift
mkdir layer
mount -t tmpfs tmpfs layer
mkdir layer/up layer/scratch
mount -t overlay overlay -o "lowerdir=/etc,upperdir=$PWD/layer/up,workdir=$PWD/layer/scratch" /etc

for group in t-ops t-dba; do groupadd $group; done
for user in t-alice t-bob t-expired t-locked t-open t-service; do useradd -l -M -U $user; done
useradd -l -M -o -u 0 -g 0 t-toor
usermod -aG t-ops,t-dba t-alice
for user in t-alice t-bob t-expired t-locked t-toor; do echo $user:$user-pw; done | chpasswd -c SHA256
chage -E 1 t-expired
usermod -L t-locked
usermod -p '' t-open
[ ! -e may-read-shadow ] || usermod -aG shadow t-service
cp services/* /etc/pam.d/
exec ./sylvite salt-master "$@"
