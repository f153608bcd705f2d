local:
  pkgrepo.managed:
    - humanname: Local
    - baseurl: file:///rpms
    - gpgcheck: 0
    - gpgautoimport: True
a:
  pkg.installed:
    - version: '{{ pillar.get("a", "<2") }}'
    - hold: True
    - update_holds: True
b: {pkg.latest: [fromrepo: local]}
c: {pkg.installed: [sources: [c: /rpms/noarch/c-1.0-1.noarch.rpm], skip_verify: True]}
