# shellcheck shell=bash
# Makes the repository /rpms. Debian's rpm needs to be told where zypper has the database.
echo '%_dbpath /var/lib/rpm' >~/.rpmmacros
mkdir -p /etc/dnf/plugins
printf '[main]\nenabled=1\nlocklist=/etc/dnf/plugins/versionlock.list\n' >/etc/dnf/plugins/versionlock.conf
rm -f /etc/dnf/plugins/local.conf
touch /etc/dnf/plugins/versionlock.list
for name in a b c; do
    for version in 1.0 2.0; do
        printf '%s\n' "Name: $name" "Version: $version" 'Release: 1' 'Summary: t' 'License: t' 'BuildArch: noarch' \
            "Provides: also-$name" "$([ $name != b ] || echo 'Epoch: 3')" %description %files >/tmp/spec
        rpmbuild --quiet -bb -D '_rpmdir /rpms' /tmp/spec
    done
done
createrepo_c -q /rpms
