# shellcheck shell=bash
# Makes /signed/NAME for each NAME, a repository of one package with a key of its own in /srv/salt/NAME.asc.
signed() {
    for name; do
        gpg -q --batch --passphrase '' --quick-generate-key "$name" ed25519 sign
        gpg --armor --export "=$name" >"/srv/salt/$name.asc"
        rm -rf /repo && deb "$name" 1 && index && mkdir -p /signed && mv /repo "/signed/$name"
        (
            cd "/signed/$name" || exit
            printf 'Date: %s\nSHA256:\n %.64s %s Packages\n' "$(date -Ru)" "$(sha256sum Packages)" "$(stat -c %s Packages)" |
                gpg -q -u "=$name" --clearsign >InRelease
        )
    done
    gpgconf --kill all
    : >/etc/apt/sources.list
}
