new: {file.managed: [name: @/a/new, contents: a, user: daemon, group: 1, mode: 4750, makedirs: True]}
given: {file.managed: [name: @/given, user: daemon, contents: a]}
kept: {file.managed: [name: @/kept, contents: b]}
edited-unforeseen: {file.append: [name: @/a/new, text: a]}
nobody-worded: {file.managed: [name: @/never, user: no-such-user]}
tree-worded: {file.directory: [name: @/tree, user: daemon, group: daemon, recurse: [user, group]]}
link: {file.symlink: [name: @/link, target: given, user: daemon]}
copy: {file.copy: [name: @/copy, source: @/tree/sub/a, user: daemon]}
recurse-unforeseen: {file.recurse: [name: @/site, source: salt://site, user: daemon, dir_mode: 750]}
script-always: {cmd.script: [name: salt://who.sh, runas: daemon]}
