{% set pip = 'bin_env: /venv, no_index: True, find_links: /wheels' %}
pinned: {pip.installed: [name: 'a >= 1, < 2', {{ pip }}]}
listed-loose-worded: {pip.installed: [pkgs: [b, old], {{ pip }}]}
unwanted: {pip.removed: [bin_env: /venv]}

first: {alternatives.install: [name: t, link: /usr/bin/t, path: /usr/bin/true, priority: 10]}
second: {alternatives.install: [name: t, link: /usr/bin/t, path: /usr/bin/false, priority: 5]}
chosen-unforeseen: {alternatives.set: [name: t, path: /usr/bin/false]}
automatic: {alternatives.auto: [name: u]}
dropped: {alternatives.remove: [name: v, path: /usr/bin/true]}

gem: {gem.installed: [name: shiny, version: '>= 1', source: 'file:///gems']}
dull: gem.removed
