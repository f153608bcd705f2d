{% set via = 'connection_unix_socket: /run/mysqld/mysqld.sock, connection_user: root, connection_charset: utf8' %}
my_shop: {mysql_database.present: [{{ via }}, character_set: latin1]}
worded-recoded: {mysql_database.present: [{{ via }}, name: recoded, collate: utf8mb4_bin]}
old_db: {mysql_database.absent: [{{ via }}]}
ann: {mysql_user.present: [{{ via }}, password: "it's"]}
bob: {mysql_user.present: [{{ via }}, host: '%', password_hash: '*14E65567ABDB5135D0CFD9A70B3032C179A49EE7']}
daemon: {mysql_user.present: [{{ via }}, unix_socket: True]}
open: {mysql_user.present: [{{ via }}, allow_passwordless: True]}
changed: {mysql_user.present: [{{ via }}, password: new]}
careless: {mysql_user.present: [{{ via }}]}
gone: {mysql_user.absent: [{{ via }}]}
some: {mysql_grants.present: [{{ via }}, grant: 'select,insert', database: my_shop.*, user: changed]}
all: {mysql_grants.present: [{{ via }}, grant: all privileges, database: '*.*', user: kept, grant_option: True, ssl_option: [SSL: True]]}
none: {mysql_grants.absent: [{{ via }}, grant: delete, database: recoded.*, user: changed]}
