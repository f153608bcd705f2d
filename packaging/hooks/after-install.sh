#!/bin/sh
# Restarts the daemons that run, and takes over those that were Salt's. It switches on nothing else.
# With `first`, the package was not installed before.
set -eu
noted() { grep -qsx "$1 $2" /run/sylvite.install; }

for name in master minion proxy roster; do
    if noted keep "$name" && [ ! -e "/etc/salt/$name" ] && [ -e "/etc/salt/$name.rpmsave" ]; then
        mv "/etc/salt/$name.rpmsave" "/etc/salt/$name"
    fi
done
if command -v dpkg-query >/dev/null && dpkg-query -Wf '${db:Status-Abbrev}\n' 'salt-*' 2>/dev/null | grep -q '^rc'; then
    echo "Sylvite uses the config in /etc/salt. Do not purge Salt's packages: that deletes it." >&2
fi
[ -d /run/systemd/system ] || exit 0

# Debian lets an administrator forbid packages to start daemons.
may_start() { [ ! -x /usr/sbin/policy-rc.d ] || /usr/sbin/policy-rc.d "$1" start; }

systemctl daemon-reload
for unit in salt-master salt-syndic salt-api salt-minion; do
    [ -e "/usr/bin/$unit" ] || continue
    # Debian masks the units of a package that is removed and not purged.
    if [ -e "/var/lib/systemd/deb-systemd-helper-masked/$unit.service" ]; then
        deb-systemd-helper unmask "$unit.service" && systemctl daemon-reload
    fi
    ! noted enable "$unit" || systemctl enable --quiet "$unit"
    # apt has stopped Salt's daemons before any script of this package runs.
    if noted start "$unit" || { [ "${1:-}" = first ] && systemctl is-enabled --quiet "$unit"; }; then
        ! may_start "$unit" || systemctl restart "$unit" || echo "$unit has not started: see journalctl -u $unit" >&2
    fi
done
! may_start salt-proxy || systemctl try-restart 'salt-proxy@*' 'sylvite-relay*' || true
rm -f /run/sylvite.install
