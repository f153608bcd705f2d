{% set folder = '/etc/apt/sources.list.d' %}
trusted:
  pkgrepo.managed:
    - name: deb file:/signed/one ./
    - file: {{ folder }}/one.list
    - key_url: salt://one.asc
    - humanname: One
own-key-worded:
  pkgrepo.managed:
    - name: deb [signed-by=/etc/apt/keyrings/two.gpg arch=amd64] file:/signed/two ./
    - file: {{ folder }}/stale.list
    - key_url: salt://two.asc
    - aptkey: False
    - clean_file: True
from-them: {pkg.installed: [pkgs: [one, two]]}
widened: {pkgrepo.managed: [name: 'deb file:/x a main', comps: 'main,more', disabled: True, refresh: False]}
switched-off: {pkgrepo.managed: [name: 'deb-src file:/x a main', enabled: False, refresh: False]}
gone: {pkgrepo.absent: [name: 'deb file:/gone a main']}
never: {pkgrepo.absent: [name: 'deb file:/never a main']}
nonsense-worded-unforeseen: {pkgrepo.managed: [name: nonsense]}
