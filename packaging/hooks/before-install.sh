#!/bin/sh
# Notes which of Salt's daemons are on. rpm removes Salt's packages after this, and they switch their daemons off.
set -eu
[ -d /run/systemd/system ] || exit 0
: >/run/sylvite.install
# So says dpkg when this is no upgrade. apt has then stopped the daemons of the package that this one replaces.
[ "${1:-}" != install ] || echo "start enabled" >>/run/sylvite.install
for unit in salt-master salt-syndic salt-api salt-minion; do
    [ "$(systemctl is-enabled "$unit" 2>/dev/null)" != enabled ] || echo "enable $unit" >>/run/sylvite.install
    ! systemctl is-active --quiet "$unit" || echo "start $unit" >>/run/sylvite.install
done
# rpm sets a changed config file aside when its package goes.
for name in master minion proxy roster; do
    [ ! -e "/etc/salt/$name" ] || echo "keep $name" >>/run/sylvite.install
done
