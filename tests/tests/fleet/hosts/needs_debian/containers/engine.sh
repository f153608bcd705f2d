#!/usr/bin/env bash
# Usage: engine.sh docker|podman
# Starts that engine on its usual socket, and a registry on loopback that has the images box:1 and box:2.
set -euo pipefail
engine=$1

until_it_works() {
    for _ in $(seq 600); do
        if "$@" >/dev/null 2>&1; then return; fi
        sleep 0.1
    done
    cat /tmp/*.log >&2
    return 1
}

# An overlay cannot be on top of the machine's own.
mkdir -p /var/lib/docker /var/lib/containers /etc/containers /image/{bin,www}
for store in docker containers; do mount -t tmpfs tmpfs "/var/lib/$store"; done
cat >/etc/containers/containers.conf <<'END'
[containers]
cgroups = "disabled"
default_ulimits = []
[engine]
cgroup_manager = "cgroupfs"
events_logger = "file"
END
printf '[[registry]]\nlocation = "localhost:5000"\ninsecure = true\n' >/etc/containers/registries.conf
# The password is hush.
python3 -W ignore -c 'import crypt; print("me:" + crypt.crypt("hush", crypt.mksalt(crypt.METHOD_BLOWFISH, rounds=16)))' >/etc/registry.users
cat >/etc/registry.yml <<'END'
version: 0.1
storage: {inmemory: {}}
http: {addr: "127.0.0.1:5000"}
auth: {htpasswd: {realm: test, path: /etc/registry.users}}
END
docker-registry serve /etc/registry.yml >/tmp/registry.log 2>&1 &

if [ "$engine" = docker ]; then
    dockerd >/tmp/engine.log 2>&1 &
    socket=/run/docker.sock
else
    mkdir -p /run/podman
    podman system service -t 0 >/tmp/engine.log 2>&1 &
    socket=/run/podman/podman.sock
fi
until_it_works curl -f --unix-socket $socket http://engine/_ping
until_it_works "$engine" login -u me -p hush localhost:5000

cp /bin/busybox /image/bin
chroot /image /bin/busybox --install -s /bin
for version in 1 2; do
    echo "version $version" >/image/www/index.html
    tar -C /image -c . | "$engine" import -c 'CMD ["/bin/httpd", "-f", "-h", "/www"]' - "localhost:5000/box:$version"
    "$engine" push "localhost:5000/box:$version"
    "$engine" rmi "localhost:5000/box:$version"
done
