replace: {file.replace: [name: @/f1, pattern: '^port = \d+$', repl: 'port = 2222']}
groups: {file.replace: [name: @/f2, pattern: '^(?P<key>\w+)=(\w+)', repl: '\2:\g<key>\t\.', backup: False]}
look-around: {file.replace: [name: @/f3, pattern: '(?<=user=)(?!root|ann)\w+', repl: ann, backup: .old]}
back-reference: {file.replace: [name: @/f4, pattern: '(\w)\1', repl: '<\g<1>>']}
counted-always: {file.replace: [name: @/f5, pattern: USER, repl: u, count: 1, flags: [IGNORECASE]]}
whole: {file.replace: [name: @/f6, pattern: 'user.*end$', repl: 'x', flags: [DOTALL]]}
verbose: {file.replace: [name: @/f7, pattern: 'port [ ] = # key', repl: 'p', flags: [VERBOSE]]}
empty-matches-always: {file.replace: [name: @/short, pattern: 'x*', repl: '-']}
appended: {file.replace: [name: @/unended, pattern: '^nope$', repl: 'a.b=1', append_if_not_found: True]}
prepended: {file.replace: [name: @/f8, pattern: nope, repl: a, not_found_content: b, prepend_if_not_found: True]}
literal: {file.replace: [name: @/f9, pattern: root, repl: 'C:\1', backslash_literal: True, show_changes: False]}
replace-missing: {file.replace: [name: @/never, pattern: a, repl: b]}
replace-ignored: {file.replace: [name: @/never, pattern: a, repl: b, ignore_if_missing: True]}

line-replace: {file.line: [name: @/f10, content: host = b, match: 'host =', mode: replace]}
line-delete: {file.line: [name: @/f11, match: debug, mode: delete]}
line-after: {file.line: [name: @/f12, content: new, after: ^port, mode: ensure]}
line-before: {file.line: [name: @/f13, content: new, before: ^end, mode: insert]}
line-between: {file.line: [name: @/f14, content: new, after: ^port, before: host, mode: ensure]}
line-start-always: {file.line: [name: @/f15, content: new, location: start, mode: insert]}
line-end-always: {file.line: [name: @/f16, content: new, location: end, mode: insert]}
line-dos: {file.line: [name: @/dos, content: new, after: ^b, mode: ensure]}
line-twice-worded: {file.line: [name: @/f17, content: new, after: user, mode: ensure]}
line-no-mode: {file.line: [name: @/f17, content: new]}

block: {file.blockreplace: [name: @/block, marker_start: '# from', marker_end: '# to', content: "a\nb"]}
block-appended: {file.blockreplace: [name: @/f18, content: "a\n", append_if_not_found: True, backup: False]}
block-prepended:
  file.blockreplace: [name: @/f19, source: salt://text.jinja, context: {where: afar}, prepend_if_not_found: True]
block-after: {file.blockreplace: [name: @/f20, content: a, insert_after_match: ^user]}
block-before: {file.blockreplace: [name: @/f21, content: a, insert_before_match: ^user]}
block-missing-worded: {file.blockreplace: [name: @/f17, content: a]}
gather: {file.accumulated: [filename: @/gathered, text: [b, c], require_in: [file: gathered]]}
gathered: {file.blockreplace: [name: @/gathered, marker_start: '# from', marker_end: '# to', content: a]}

value-worded: {file.keyvalue: [name: @/f22, key: user, value: ann]}
values-worded:
  file.keyvalue:
    - name: @/f23
    - key_values: {PORT: 80, debug: 'off', new: a}
    - separator: ' = '
    - uncomment: '# '
    - key_ignore_case: True
    - append_if_not_found: True
values-all-worded: {file.keyvalue: [name: @/f24, key: user, value: bob, count: -1]}
values-first-worded: {file.keyvalue: [name: @/f25, key_values: {a: x, b: y}, prepend_if_not_found: True]}
values-missing: {file.keyvalue: [name: @/never, key: a, value: b]}

comment: {file.comment: [name: @/f26, regex: '^user=\w+$']}
comment-mark: {file.comment: [name: @/f27, regex: port, char: ';', backup: False]}
comment-nothing: {file.comment: [name: @/f17, regex: ^nope]}
comment-ignored: {file.comment: [name: @/f17, regex: ^nope, ignore_missing: True]}
uncomment: {file.uncomment: [name: @/f28, regex: ^debug]}
uncomment-nothing: {file.uncomment: [name: @/f17, regex: nope]}

append: {file.append: [name: @/f29, text: ['port=22', "a (b)\nc", 7]]}
append-unended: {file.append: [name: @/unended-too, text: three]}
append-exact: {file.append: [name: @/f30, text: 'port=22', ignore_whitespace: False]}
append-new: {file.append: [name: @/a/new, text: a, makedirs: True]}
append-source: {file.append: [name: @/f31, sources: [salt://text.jinja], defaults: {where: afar}]}
prepend: {file.prepend: [name: @/f32, text: [a, end, b]]}
prepend-header: {file.prepend: [name: @/f33, text: end, header: True]}
