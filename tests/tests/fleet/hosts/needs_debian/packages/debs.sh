# shellcheck shell=bash
# deb NAME VERSION [FIELD...] makes a package in /repo, with $POSTINST as its script. index lists that folder for apt.
deb() {
    local root
    root=$(mktemp -d) && chmod 755 "$root" && mkdir -p "$root"/{DEBIAN,etc} /repo
    printf '%s\n' "Package: $1" "Version: $2" "Architecture: ${ARCH:-all}" "Maintainer: t" "Description: t" "${@:3}" \
        >"$root/DEBIAN/control"
    echo "$2" >"$root/etc/$1.conf"
    echo "/etc/$1.conf" >"$root/DEBIAN/conffiles"
    [ -z "${POSTINST:-}" ] || printf '#!/bin/sh -e\n%s\n' "$POSTINST" | install /dev/stdin "$root/DEBIAN/postinst"
    dpkg-deb -Znone -b "$root" /repo >/dev/null
}

index() (
    cd /repo || exit
    for file in *.deb; do
        dpkg-deb -f "$file"
        printf 'Filename: ./%s\nSize: %s\nSHA256: %.64s\n\n' "$file" "$(stat -c %s "$file")" "$(sha256sum "$file")"
    done >Packages
    echo 'deb [trusted=yes] file:/repo ./' >/etc/apt/sources.list
    apt-get update -qq
)
