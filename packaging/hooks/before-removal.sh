#!/bin/sh
# Stops the daemons. Config, keys and the job cache stay, even in a purge.
set -eu
[ -d /run/systemd/system ] || exit 0
for unit in salt-minion salt-api salt-syndic salt-master; do
    [ ! -e "/usr/bin/$unit" ] || systemctl stop "$unit"
done
[ ! -e /usr/bin/sylvite ] || systemctl stop 'salt-proxy@*' sylvite-relay
