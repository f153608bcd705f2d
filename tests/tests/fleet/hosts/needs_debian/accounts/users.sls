new_group: {group.present: [name: ops, gid: 3000, members: [bob, cat]]}
system_group: {group.present: [name: svc, system: True, addusers: [bob]]}
twin_group: {group.present: [name: twin, gid: 50, non_unique: True]}
taken_gid: {group.present: [name: late, gid: 2002]}
changed_group: {group.present: [name: club, gid: 2040, addusers: [root], delusers: [hal, nobody]]}
members: {group.present: [name: old, members: [cat]]}
no_member_always_worded: {group.present: [name: hopeful, gid: 3050, members: [never]]}
same_group: {group.present: [name: adm]}
gone_group: {group.absent: [name: doomed]}
no_group: {group.absent: [name: never]}

own_group: {group.present: [name: ann, gid: 4000]}
as_the_formula:
  user.present:
    - name: ann
    - home: /srv/homes/ann
    - shell: /bin/bash
    - uid: 4000
    - password: '$6$salt$hash'
    - enforce_password: True
    - gid: ann
    - fullname: Ann Lée
    - roomnumber: 12
    - workphone: '555'
    - homephone: '556'
    - other: a,b
    - createhome: True
    - allow_gid_change: True
    - expire: 30000
    - date: 19000
    - mindays: 1
    - maxdays: 90
    - inactdays: 5
    - warndays: 9
    - remove_groups: False
    - groups: [ann, team]
    - optional_groups: [adm, never]
daemon: {user.present: [name: app, system: True, createhome: False, usergroup: False, nologinit: True]}
named_group: {user.present: [name: svc, groups: [svc], empty_password: True]}
second_root: {user.present: [name: toor, uid: 0, gid: 0, unique: False]}
hashed_new: {user.present: [password: 'a: sécret', hash_password: True]}
hashed_old: {user.present: [password: other, hash_password: True, createhome: False]}
missing_group: {user.present: [name: zed, groups: [never]]}
comma: {user.present: [name: zed, fullname: 'a,b']}

all_changed:
  user.present:
    - name: eve
    - uid: 4100
    - gid: old
    - allow_uid_change: True
    - allow_gid_change: True
    - groups: [adm]
    - home: /srv/homes/eve
    - persist_home: True
    - shell: /bin/dash
    - password: '$5$new$hash'
    - maxdays: 30
    - fullname: Eve
    - workphone: ''
more_groups_unforeseen: {user.present: [name: bob, groups: [adm], remove_groups: False]}
kept_password: {user.present: [name: cat, password: x, enforce_password: False]}
locked: {user.present: [name: dan, password_lock: True]}
unlocked: {user.present: [name: gus, password_lock: False]}
no_groups: {user.present: [name: hal, groups: [], empty_password: True]}
uid_worded: {user.present: [name: cat, uid: 4200]}
gone: {user.absent: [name: fay, purge: True]}
nobody_there: {user.absent: [name: never]}
