edit-always: test.succeed_with_changes
a: {service.running: []}
b: {service.running: [enable: True, init_delay: 0.1]}
on-c: {service.running: [name: c, enable: False]}
d: {service.dead: [enable: False]}
e: {service.dead: [enable: True]}
f: {service.enabled: []}
g: {service.disabled: []}
h: {service.masked: [runtime: True]}
i: {service.unmasked: []}
j: {service.running: [unmask: True]}
restarted-always: {service.running: [name: k, watch: [test: edit-always]]}
reloaded-always: {service.running: [name: l, reload: True, watch: [test: edit-always]]}
stopped: {service.dead: [name: m, watch: [test: edit-always]]}
broken-worded: {service.running: [name: broken]}
absent: {service.running: []}
absent-too-unforeseen: {service.dead: [name: absent]}
absent-off: {service.disabled: [name: absent]}
rewritten:
  file.replace: [name: /etc/systemd/system/n.service, pattern: '^Description=old', repl: Description=new, backup: False]
reread: {service.running: [name: n, require: [file: rewritten]]}
