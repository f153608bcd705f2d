/m/new: {mount.mounted: [device: new, fstype: tmpfs, mkmnt: True, opts: [size=2m, noexec, nofail]]}
/m/same: {mount.mounted: [device: same, fstype: tmpfs, opts: size=1m]}
grown: {mount.mounted: [name: /m/grown, device: grown, fstype: tmpfs, opts: nosuid]}
replaced_loose_worded: {mount.mounted: [name: /m/replaced, device: other, fstype: tmpfs, persist: False]}
/m/never: {mount.mounted: [device: never, fstype: tmpfs]}
not_mounted_worded: {mount.mounted: [name: /m/source, device: 'server:/x', fstype: nfs, mount: False, pass_num: 2]}
/m/gone: {mount.unmounted: [persist: True]}
/swapfile: mount.swap
listed: {mount.fstab_present: [fs_file: /m/listed, fs_vfstype: tmpfs, fs_mntops: size=1m]}
/dev/x: {mount.fstab_absent: [fs_file: /m/x]}
edit_always: test.succeed_with_changes
watched_unforeseen:
  mount.mounted: [name: /m/watched, device: watched, fstype: tmpfs, opts: size=1m, persist: False, watch: [edit_always]]

kvm: kmod.present
tun: {kmod.present: [persist: True]}
nfs: kmod.present
pcspkr: {kmod.absent: [persist: True]}

enforcing: selinux.mode
web_proxy: {selinux.boolean: [value: True, persist: True]}
web_mail: {selinux.boolean: [value: 'on']}
apache: selinux.module
'/srv(/.*)?': {selinux.fcontext_policy_present: [sel_type: web_t]}
'/old(/.*)?': selinux.fcontext_policy_absent
/srv: {selinux.fcontext_policy_applied: [recursive: True]}
tcp/8080: {selinux.port_policy_present: [sel_type: http_port_t]}
tcp/443: {selinux.port_policy_present: [sel_type: http_port_t]}
old: {selinux.port_policy_absent: [protocol: udp, port: 7000]}
