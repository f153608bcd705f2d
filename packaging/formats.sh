# shellcheck shell=bash disable=SC2154
# Each function here packs $work/tree as NAME for ARCH. A part of scripts/package.

salts=(salt salt-common salt-master salt-minion salt-syndic salt-api salt-ssh salt-proxy)

summary() {
    case $1 in
        sylvite) echo "Remote execution and configuration management in tiers, in place of Salt" ;;
        *) echo "Sylvite's minion and salt-call alone, as one small static binary" ;;
    esac
}

# The packages that have the same commands as this one.
rivals() {
    if [ "$1" = sylvite ]; then echo "${salts[*]} sylvite-agent"; else echo "${salts[*]} sylvite"; fi
}

# A script of packaging/hooks, to be part of another.
hook() {
    grep -v '^#!' "packaging/hooks/$1.sh"
}

pack_tar() {
    local name=$1-$version-linux-$2
    # Its units are for /usr/local, where it is meant to be unpacked.
    cp -al "$work/tree/usr" "$work/$name"
    sed -i 's,=/usr/bin/,=/usr/local/bin/,' "$work/$name"/lib/systemd/system/*
    tar -c -C "$work" --sort=name --owner=0 --group=0 "$name" | gzip "-${level}n" >"$into/$name.tar.gz"
    rm -rf "${work:?}/$name"
}

pack_deb() {
    local name=$1 arch control=$work/tree/DEBIAN others glibc
    arch=$(sed 's/x86_64/amd64/; s/aarch64/arm64/; s/armv7/armhf/' <<<"$2")
    others=$(rivals "$name" | sed 's/ /, /g')
    mkdir "$control"
    {
        printf '%s\n' "Package: $name" "Version: $version" "Architecture: $arch" "Section: admin" "Priority: optional" \
            "Maintainer: ${MAINTAINER:-The Sylvite project}" "Installed-Size: $(du -sk "$work/tree" | cut -f1)" \
            "Conflicts: $others" "Replaces: $others" "Description: $(summary "$name")"
        if [ "$name" = sylvite ]; then
            glibc=$(objdump -p "$sylvite" | grep -o 'GLIBC_[0-9.]*' | cut -d_ -f2 | sort -V | tail -n 1)
            printf '%s\n' "Depends: libc6 (>= $glibc), libgcc-s1, libstdc++6" "Suggests: git, openssh-client, python3"
        fi
    } >"$control/control"
    # shellcheck disable=SC2016
    {
        deb_script '[ "$1" != abort-upgrade ] || exit 0' before-install >"$control/preinst"
        deb_script '[ "$1" = configure ] || exit 0' after-install >"$control/postinst"
        deb_script '[ "$1" = remove ] || exit 0' before-removal >"$control/prerm"
    }
    chmod 755 "$control"/p*
    dpkg-deb --root-owner-group -Zgzip "-z$level" --build "$work/tree" "$into/${name}_${version}_$arch.deb" >/dev/null
    rm -r "$control"
}

# deb_script FIRST_LINE HOOK
deb_script() {
    printf '#!/bin/sh\n%s\n' "$1"
    hook "$2"
}

pack_rpm() {
    local name=$1 arch=${2/armv7/armv7hl}
    {
        printf '%s\n' "Name: $name" "Version: $version" "Release: 1" "Summary: $(summary "$name")" "License: Apache-2.0" \
            "Conflicts: $(rivals "$name")" "%description" "$(summary "$name")." \
            "%install" "cp -a '$work/tree/.' %{buildroot}" "%pre"
        hook before-install
        # After the whole transaction, when Salt's packages have gone.
        echo "%posttrans"
        hook after-install
        # shellcheck disable=SC2016
        printf '%s\n' "%preun" '[ "$1" = 0 ] || exit 0'
        hook before-removal
        echo "%files"
        find "$work/tree" -type d \( -empty -o -path '*/etc/salt*' -o -path '*/tree/*/sylvite*' \) -printf '%%dir "/%P"\n' \
            -o ! -type d -printf '"/%P"\n'
    } >"$work/spec"
    rpmbuild --quiet -bb --target "$arch-linux" --define "_topdir $work/rpm" --define "_rpmdir $into" \
        --define "_rpmfilename $name-$version-1.$arch.rpm" --define "_binary_payload w$level.gzdio" \
        --define '__os_install_post %{nil}' --define '_build_id_links none' --define 'debug_package %{nil}' \
        --define '__requires_exclude_from ^/usr/share/' --define '__provides_exclude_from .' "$work/spec" >&2
}
