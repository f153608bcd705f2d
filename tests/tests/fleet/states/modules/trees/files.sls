new: {file.managed: [name: @/new, contents: hello]}
new-with-mode: {file.managed: [name: @/new-mode, contents: [a, 2], mode: 640]}
new-private: {file.managed: [name: @/new-private, contents: "a\n\n", mode: '0600', contents_newline: False]}
new-empty: {file.managed: [name: @/new-empty]}
new-deep: {file.managed: [name: @/a/b/new, contents_pillar: motd, makedirs: True, mode: 640]}
new-masked: {file.managed: [name: @/masked/new, contents_grains: role, makedirs: True, umask: '027']}
no-folder: {file.managed: [name: @/nowhere/new, contents: a]}
not-created: {file.managed: [name: @/never, contents: a, create: False]}
no-pillar: {file.managed: [name: @/never, contents_pillar: nope]}
no-source: {file.managed: [name: @/never, source: salt://nope]}
no-sources: {file.managed: [name: @/never, source: [salt://nope, /nope]]}
two-contents: {file.managed: [name: @/never, source: salt://plain, contents: a]}
on-folder: {file.managed: [name: @/folder, contents: a]}
sourced: {file.managed: [name: @/sourced, source: [salt://nope, salt://plain]]}
kept-mode: {file.managed: [name: @/kept-mode, source: salt://plain, mode: keep]}
local: {file.managed: [name: @/local, source: @/same]}
templated:
  file.managed:
    - name: @/templated
    - source: salt://hello.jinja
    - template: jinja
    - mode: 644
    - defaults: {greeting: hi, who: all}
    - context: {who: you}
    - extra: more
templated-contents:
  file.managed: [name: @/templated-contents, contents: '{{ "{{ n }}" }}', template: jinja, context: {n: 1}]
changed: {file.managed: [name: @/changed, contents: "one\nthree"]}
same: {file.managed: [name: @/same, contents: [one, two]]}
moded: {file.managed: [name: @/moded, mode: 600]}
not-replaced: {file.managed: [name: @/kept, contents: a, replace: False]}
hidden: {file.managed: [name: @/hidden, contents: a, show_changes: False]}
binary: {file.managed: [name: @/now-binary, source: salt://binary]}
long: {file.managed: [name: @/long, source: salt://long]}
tangled: {file.managed: [name: @/tangled, contents: [c, b, a, b, a, c]]}
through-link: {file.managed: [name: @/via, contents: a]}
checked: {file.managed: [name: @/checked, contents: good, check_cmd: grep -q good]}
refused: {file.managed: [name: @/refused, contents: bad, check_cmd: grep -q good]}

gather-1: {file.accumulated: [name: x, filename: @/gathered, text: [a, b], require_in: [file: gathered]]}
gather-2: {file.accumulated: [name: x, filename: @/gathered, text: [b, c], require_in: [file: gathered]]}
orphan: {file.accumulated: [filename: @/gathered, text: a]}
gathered: {file.managed: [name: @/gathered, source: salt://gathered.jinja, template: jinja]}

folder-new: {file.directory: [name: @/x/y/, makedirs: True, mode: 750]}
folder-same: {file.directory: [name: @/folder]}
folder-closed: {file.directory: [name: @/closed, dir_mode: 700]}
folder-in-way: {file.directory: [name: @/in-way]}
folder-forced: {file.directory: [name: @/forced, force: True]}
folder-saved: {file.directory: [name: @/saved, backupname: @/saved.old]}
folder-modes-worded: {file.directory: [name: @/modes, dir_mode: 750, file_mode: 640, recurse: [mode]]}
folder-shallow:
  file.directory: [name: @/shallow, mode: 700, recurse: [mode, ignore_dirs], max_depth: 1, children_only: True]
required-file: {file.managed: [name: @/dirty/managed, contents: a]}
required-folder: {file.directory: [name: @/dirty/required]}
folder-clean-worded:
  file.directory:
    - name: @/dirty
    - clean: True
    - exclude_pat: '*.keep'
    - require: [file: required-file, file: @/dirty/required]

recurse-unforeseen: {file.recurse: [name: @/site, source: salt://site, include_empty: True, file_mode: 640]}
recurse-chosen-unforeseen:
  file.recurse: [name: @/chosen, source: [salt://nope, salt://site/], maxdepth: 1, include_pat: 'E@^(a|sub|far)', dir_mode: 700]
recurse-links-unforeseen: {file.recurse: [name: @/links, source: salt://site, keep_symlinks: True]}
recurse-clean-unforeseen:
  file.recurse: [name: @/synced, source: salt://site, clean: True, template: jinja, exclude_pat: ['*.tmp', '*.bak']]
recurse-nothing: {file.recurse: [name: @/never, source: salt://nope]}

absent-file: {file.absent: [name: @/doomed]}
absent-link: {file.absent: [name: @/link-doomed]}
absent-folder: {file.absent: [name: @/gone]}
absent-already: {file.absent: [name: @/never]}
exists: {file.exists: [name: @/same]}
exists-not: {file.exists: [name: @/never]}
missing: {file.missing: [name: @/never]}
missing-not: {file.missing: [name: @/same]}
touch-always: {file.touch: [name: @/t/touched, makedirs: True, mtime: 1000]}

link-new-worded: {file.symlink: [name: @/l/link, target: ../same, makedirs: True]}
link-changed: {file.symlink: [name: @/old-link, target: same]}
link-right: {file.symlink: [name: @/right-link, target: target]}
link-in-way: {file.symlink: [name: @/in-way, target: same]}
link-forced: {file.symlink: [name: @/link-way, target: same, force: True]}
link-saved-unforeseen: {file.symlink: [name: @/link-saved, target: same, backupname: link-saved.old]}

copy: {file.copy: [name: @/c/copy, source: @/to-copy, makedirs: True]}
copy-moded: {file.copy: [name: @/folder, source: @/to-copy, subdir: True, mode: 600]}
copy-tree: {file.copy: [name: @/tree-copy, source: @/tree]}
copy-not-over: {file.copy: [name: @/not-over, source: @/changed]}
copy-nothing: {file.copy: [name: @/never, source: @/nope]}
rename: {file.rename: [name: @/m/moved, source: @/to-move, makedirs: True]}
rename-not-over: {file.rename: [name: @/not-over, source: @/same]}

yaml: {file.serialize: [name: @/data.yml, dataset: {b: [1, 'yes', {c: null}], a: café}, mode: 640]}
json: {file.serialize: [name: @/data.json, dataset: {b: [1, {}], a: café}, serializer: json]}
json-options:
  file.serialize: [name: @/options.json, dataset_pillar: app, formatter: json, serializer_opts: [indent: 4]]
merged: {file.serialize: [name: @/merged.yml, dataset: {b: {y: 3, z: 4}, n: [1]}, merge_if_exists: True]}
