#!/bin/sh
# Restarts the daemons that run, and takes over those that were Salt's. It switches on nothing else.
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
# logrotate refuses two files for one log, and Salt's may still be there.
if ! grep -qrs /var/log/salt /etc/logrotate.d; then
    mkdir -p /etc/logrotate.d && cp /usr/lib/sylvite/logrotate /etc/logrotate.d/sylvite
fi
[ -d /run/systemd/system ] || exit 0

# Debian lets an administrator forbid packages to start daemons.
may_start() { [ ! -x /usr/sbin/policy-rc.d ] || /usr/sbin/policy-rc.d "$1" start; }

# This is the minion that `salt-ssh --enroll` installs.
if systemctl is-enabled --quiet sylvite-agent 2>/dev/null; then
    systemctl disable --quiet --now sylvite-agent && echo "enable salt-minion" >>/run/sylvite.install
fi
systemctl daemon-reload
for unit in salt-master salt-syndic salt-api salt-minion; do
    [ -e "/usr/bin/$unit" ] || continue
    # Debian masks the units of a package that is removed and not purged.
    if [ -e "/var/lib/systemd/deb-systemd-helper-masked/$unit.service" ]; then
        deb-systemd-helper unmask "$unit.service" && systemctl daemon-reload
    fi
    ! noted enable "$unit" || systemctl enable --quiet "$unit"
    if noted start "$unit" || { noted start enabled && systemctl is-enabled --quiet "$unit"; }; then
        ! may_start "$unit" || systemctl restart "$unit" || echo "$unit has not started: see journalctl -u $unit" >&2
    fi
done
! may_start salt-proxy || systemctl try-restart 'salt-proxy@*' 'sylvite-relay*' || true
rm -f /run/sylvite.install
