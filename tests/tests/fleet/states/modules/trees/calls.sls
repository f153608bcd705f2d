nop: test.nop
fine: {test.succeed_without_changes: [comment: Fine]}
failing: test.fail_without_changes
changing-always: test.succeed_with_changes
failing-always: test.fail_with_changes
configured-always: {test.configurable_test_state: [result: False, comment: Set]}
notice: {test.show_notification: [text: Hello]}
pillar: {test.check_pillar: [present: nope, integer: 'app:port', string: app, listing: ['app:tags'], verbose: True]}
watching-unforeseen-always: {test.nop: [watch: [test: changing-always]]}

run-always: {cmd.run: [name: 'echo $A; pwd; echo e >&2; touch made', cwd: @/folder, env: [A: b], umask: '077']}
run-failing-always: {cmd.run: [name: exit 4]}
run-excused-always: {cmd.run: [name: exit 4, success_retcodes: [4]]}
run-hidden-always: {cmd.run: [name: cat, stdin: a, hide_output: True]}
run-nowhere: {cmd.run: [name: 'true', cwd: @/never]}
run-once: {cmd.run: [name: touch @/once, creates: @/once]}
stateful-worded-always: {cmd.run: [name: "echo a; echo changed=yes comment=\\'It did\\' n=1", stateful: True]}
stateful-json-worded-always: {cmd.run: [name: "echo '{\"changed\": true, \"n\": 1}'", stateful: True]}
stateful-quiet-unforeseen: {cmd.run: [name: echo changed=no comment=Quiet, stateful: True]}
stateful-garbled-worded-always: {cmd.run: [name: echo what, stateful: True]}
stateful-tried-always: {cmd.run: [name: echo; echo changed=yes, stateful: [test_name: echo a; echo changed=yes]]}
waiting: {cmd.wait: [name: echo a, watch: [test: nop]]}
woken-always: {cmd.wait: [name: echo a, watch: [test: changing-always]]}
script-always: {cmd.script: [name: salt://args.sh, args: "'a b' c", env: {WHO: me}]}
script-named-always: {cmd.script: [name: args.sh a, source: salt://args.sh]}
script-templated-always: {cmd.script: [name: salt://templated.sh, template: jinja, context: {word: hi}]}
script-missing-always: {cmd.script: [name: salt://nope.sh]}
script-woken-always: {cmd.wait_script: [name: salt://args.sh, watch: [test: changing-always]]}

old-always: {module.run: [name: test.echo, text: hi]}
old-rest-always: {module.run: [name: file.join, args: [a, b]]}
old-prefixed-always: {module.run: [name: file.touch, m_name: @/touched]}
old-false-always: {module.run: [name: test.false]}
old-lacking-unforeseen: {module.run: [name: test.echo]}
old-unknown: {module.run: [name: no.such]}
new-worded-always: {module.run: [test.echo: [hi], 'test.echo:again': [text: ho], test.true: []]}
new-false: {module.run: [test.false: []]}
new-unknown: {module.run: [no.such: []]}
module-waiting: {module.wait: [name: test.echo, text: hi]}
module-woken-always: {module.wait: [name: test.echo, text: hi, watch: [test: changing-always]]}

grain: {grains.present: [name: 'app:port', value: 80]}
grain-same: {grains.present: [name: role, value: web]}
grain-exists: {grains.exists: [name: role]}
grain-exists-not: {grains.exists: [name: nope]}
grain-list: {grains.list_present: [name: tags, value: [a, b]]}
grain-appended: {grains.append: [name: racks, value: c]}
grain-list-absent: {grains.list_absent: [name: tags, value: z]}
grain-absent: {grains.absent: [name: nope]}

{% for fun, args in [
  ('file_exists', ['@/link']), ('directory_exists', ['@/text']), ('is_link', ['@/link']), ('readlink', ['@/link']),
  ('readlink', ['@/link', True]), ('read', ['@/text']), ('readdir', ['@/folder/sub']), ('get_mode', ['@/link']),
  ('get_mode', ['@/link', False]), ('get_user', ['@/text']), ('get_group', ['@/text']), ('get_uid', ['@/text']),
  ('get_hash', ['@/text']), ('get_hash', ['@/text', 'md5']), ('search', ['@/text', '^t.o$']),
  ('check_hash', ['@/text', 'md5:' ~ '0' * 32]), ('check_hash', ['@/text', 'md5=2094b601daac3d68f5aed51d3c20f7cd']),
  ('contains', ['@/text', ' two ']), ('contains_regex', ['@/text', '^w']), ('basename', ['/a/b/']),
  ('dirname', ['/a//b']), ('dirname', ['/a']), ('dirname', ['a']), ('join', ['a', '/b', 'c', '']),
  ('normpath', ['/../a/./b/../c//']), ('normpath', ['../a/../..']), ('normpath', ['']),
] %}
look-{{ loop.index }}: {test.show_notification: [text: {{ ('= ' ~ salt['file.' ~ fun](*args)) | json }}]}
{% endfor %}

{% for fun, args in [
  ('write', ['@/written', 'a', 1]), ('append', ['@/f1', 'a']), ('prepend', ['@/f2', 'a', 'b']),
  ('replace', ['@/f3', 'o', 'oo']), ('line', ['@/f4', {'content': 'new', 'mode': 'insert', 'location': 'start'}]),
  ('blockreplace', ['@/f5', {'content': 'x\n', 'append_if_not_found': True}]), ('write', ['@/marked', 'a', 'b']),
  ('comment_line', ['@/marked', '^a']), ('mkdir', ['@/a/b', {'mode': 750}]), ('makedirs', ['@/c/d/e']),
  ('copy', ['@/text', '@/copy']), ('set_mode', ['@/copy', '0600']), ('rename', ['@/copy', '@/renamed']),
  ('symlink', ['text', '@/linked']), ('copy', ['@/folder/sub', '@/a/c', {'recurse': True}]), ('touch', ['@/doomed']),
  ('remove', ['@/doomed']),
] %}
change-{{ loop.index }}-always: {module.run: [file.{{ fun }}: {{ args | json }}]}
{% endfor %}
