staff: {postgres_group.present: [createdb: True]}
ann: {postgres_user.present: [password: secret, groups: staff, valid_until: '2040-01-02 03:04:05']}
bob: {postgres_user.present: [password: other, encrypted: scram-sha-256, createroles: True]}
changed: {postgres_user.present: [password: new, superuser: False, createdb: True, groups: [old_group]]}
kept: {postgres_user.present: [password: old, default_password: unused]}
gone: postgres_user.absent
never: postgres_group.absent
shop: {postgres_database.present: [owner: ann, encoding: UTF8, template: template0]}
lent: {postgres_database.present: [owner: kept]}
latin: {postgres_database.present: [name: postgres, encoding: LATIN1]}
old_db: postgres_database.absent
sales: {postgres_schema.present: [dbname: lent, owner: kept]}
old_schema: {postgres_schema.absent: [dbname: lent]}
hstore: {postgres_extension.present: [maintenance_db: lent]}
citext: {postgres_extension.absent: [maintenance_db: lent]}
fast: {postgres_tablespace.present: [directory: /srv/fast, owner: kept, options: {seq_page_cost: 2}]}
read: {postgres_privileges.present: [name: kept, object_name: items, object_type: table, privileges: [SELECT, INSERT], maintenance_db: lent]}
use: {postgres_privileges.present: [name: changed, object_name: lent, object_type: database, privileges: [ALL]]}
member: {postgres_privileges.present: [name: kept, object_name: old_group, object_type: group]}
no_delete: {postgres_privileges.absent: [name: changed, object_name: items, object_type: table, privileges: [DELETE], maintenance_db: lent]}
