plain: {pkg.installed: [name: one]}
listed:
  pkg.installed:
    - pkgs: [two: '1.0', three: '<2.0', four: '1.*', old]
    - install_recommends: True
qualified-unforeseen-worded: {pkg.installed: [name: 'native:all']}
each: {pkg.installed: [names: [five, old]]}
back: {pkg.installed: [version: '1.0']}
stays: {pkg.installed: [name: ahead, version: '1.0', allow_updates: True]}
newest: {pkg.installed: [name: six, version: latest]}
epoch: {pkg.installed: [version: '1.0']}
held: {pkg.installed: [name: seven, version: '1.0', hold: True]}
moved: {pkg.installed: [name: kept, version: '2.0', hold: True, update_holds: True]}
freed: {pkg.installed: [hold: False]}
from-file: {pkg.installed: [sources: [eight: salt://eight.deb, old: /repo/old_1.0_all.deb]]}
again-always: {pkg.installed: [name: ahead, reinstall: True]}
nothing: {pkg.installed: [pkgs: []]}
missing-worded: {pkg.installed: [name: no-such]}
too-new-worded: {pkg.installed: [name: old, version: '>9']}
behind: {pkg.latest: []}
current: {pkg.latest: [pkgs: [nine, ahead]]}
unknown-unforeseen: {pkg.latest: [name: no-such]}
unwanted: {pkg.removed: []}
other-version: {pkg.removed: [name: ahead, version: '1.0']}
purged: {pkg.purged: [pkgs: [dirty, left, no-such]]}
fixed-unforeseen: {pkg.held: [name: ahead]}
free-unforeseen: {pkg.unheld: [name: let-go]}
answers:
  debconf.set:
    - name: tzdata
    - data:
        tzdata/one: {type: boolean, value: True}
        tzdata/two: {type: string, value: "a b; $c"}
