//! The users, databases and grants of a real PostgreSQL and a real MariaDB.

use super::accounts::refuses;
use super::*;

/// The state must change something, and then have nothing more to do.
#[track_caller]
fn converge(machine: &Machine, state: Value) {
    machine.write("/srv/salt/one.sls", format!("#!json\n{}", json!({"one": state})));
    let [first, second] = [0; 2].map(|_| apply(machine, "one")["one"].clone());
    assert!(first["result"] == true && first["changes"] != json!({}), "{state}: {first}");
    assert!(second["result"] == true && second["changes"] == json!({}), "{state}: {second}");
}

#[test]
#[ignore = "needs a Debian root"]
fn postgres_comes_out_as_under_salt() {
    let setup = r#"add postgresql; service postgresql start >/dev/null 2>&1; install -d -o postgres /srv/fast; cd /
        su postgres -c 'psql -q -v ON_ERROR_STOP=1' <<'END'
        SET password_encryption = md5; CREATE USER changed SUPERUSER PASSWORD 'old'; CREATE USER kept PASSWORD 'old';
        CREATE USER gone; CREATE ROLE old_group; CREATE DATABASE old_db; CREATE DATABASE lent;
        \c lent
        CREATE SCHEMA old_schema; CREATE EXTENSION citext; CREATE TABLE items (); GRANT DELETE ON items TO changed;
        CREATE TABLE more (); CREATE FUNCTION twice(integer) RETURNS integer RETURN $1 * 2;
END"#;
    let probe = r"cd /; su postgres -c 'pg_dumpall -s' | grep -v 'restrict ' | sed 's/SCRAM[^ ]*//' | sort";
    let machine = compare(Init::None, setup, include_str!("databases/postgres.sls"), probe);
    machine.shell("PGPASSWORD=other psql -h localhost -U bob -c '' postgres").ok();

    let (odd, password) = ("-a \"b\"; \\! touch /tmp/ran\n'é", "x'\\\n\\! touch /tmp/ran");
    converge(&machine, json!({"postgres_user.present": [{"name": odd}, {"password": password}, {"encrypted": false}]}));
    converge(&machine, json!({"postgres_database.present": [{"name": "host=a 'b"}, {"owner": odd}]}));
    converge(&machine, json!({"postgres_schema.present": [{"name": odd}, {"dbname": "host=a 'b"}]}));
    for (state, kind, object, privilege) in [
        ("present", "table", "ALL", "ALL"),
        ("absent", "table", "more", "ALL"),
        ("present", "function", "twice(integer)", "EXECUTE"),
    ] {
        let arguments = json!([{"name": odd}, {"object_type": kind}, {"object_name": object}, {"privileges": [privilege]}, {"maintenance_db": "lent"}]);
        converge(&machine, json!({format!("postgres_privileges.{state}"): arguments}));
    }
    refuses(&machine, &[(r"postgres.psql_query 'SELECT 1 \! touch /tmp/ran #'", "syntax error")]);
    machine.shell("test ! -e /tmp/ran").ok();
    assert_eq!(machine.value("postgres.user_list")["ann"]["groups"], json!(["staff"]));
    assert_eq!(machine.value("postgres.db_list")["shop"]["Owner"], "ann");
    assert_eq!(
        machine.value("postgres.psql_query 'SELECT 1 AS a' user=bob password=other host=localhost"),
        json!([{"a": "1"}])
    );
    let calls =
        ["db_create new", "db_create new", "db_remove new", "db_exists new", "user_remove bob", "user_exists bob"];
    assert_eq!(calls.map(|it| machine.value(&format!("postgres.{it}"))), [true, false, true, false, true, false]);
    refuses(
        &machine,
        &[
            ("state.single postgres_user.absent ann", "some objects depend on it"),
            ("postgres.version port=1", "psql failed"),
        ],
    );
    machine.call("state.single postgres_user.present ann db_port=1 test=True").ok();
}

#[test]
#[ignore = "needs a Debian root"]
fn mariadb_comes_out_as_under_salt() {
    let setup = "add mariadb-server python3-pymysql; service mariadb start >/dev/null 2>&1
        mariadb -e \"CREATE DATABASE old_db; CREATE DATABASE recoded; CREATE TABLE recoded.t (a int, b int);
        CREATE USER changed@localhost IDENTIFIED BY 'old', kept@localhost, gone@localhost;
        GRANT DELETE, UPDATE ON recoded.* TO changed@localhost\"";
    let probe = "mariadb-dump --system=users --skip-comments | sort; mariadb -e 'SELECT * FROM information_schema.schemata' | sort";
    let machine = compare(Init::None, setup, include_str!("databases/mysql.sls"), probe);

    let (odd, password) = ("-a `b`'\\;é", "x'\"#\\\n\\! touch /tmp/ran");
    converge(&machine, json!({"mysql_user.present": [{"name": odd}, {"password": password}]}));
    converge(&machine, json!({"mysql_database.present": [{"name": odd}, {"character_set": "utf8"}]}));
    for (state, grant, database) in [
        ("present", "select (a, b), insert", "recoded.t"),
        ("absent", "select (b)", "recoded.t"),
        ("present", "replication client", "*.*"),
        ("present", "all", "a%.*"),
        ("absent", "all", "a%.*"),
    ] {
        converge(
            &machine,
            json!({format!("mysql_grants.{state}"): [{"user": odd}, {"grant": grant}, {"database": database}]}),
        );
    }
    machine.write("/etc/salt/minion.d/mysql.conf", json!({"mysql.user": odd, "mysql.pass": password}).to_string());
    assert_eq!(machine.value("mysql.query recoded 'INSERT INTO t VALUES (1, 2)'")["rows affected"], 1);
    machine.write("/tmp/rows", "3\t4\n");
    let load = r#"mysql.query recoded "LOAD DATA LOCAL INFILE '/tmp/rows' INTO TABLE t""#;
    refuses(&machine, &[(load, "local infile capability")]);
    assert_eq!(machine.value("mysql.query recoded 'SELECT a FROM t'")["results"], json!([["1"]]));
    machine.shell("test ! -e /tmp/ran; rm /etc/salt/minion.d/mysql.conf").ok();
    assert_eq!(machine.value("mysql.user_grants ann"), json!(["GRANT USAGE ON *.* TO `ann`@`localhost`"]));
    let calls =
        ["db_create new", "db_remove new", "db_exists new", "user_exists changed password=new", "user_remove open"];
    assert_eq!(calls.map(|it| machine.value(&format!("mysql.{it}"))), [true, true, false, true, true]);
    let grant = "state.single mysql_grants.present x database=a.b";
    refuses(
        &machine,
        &[
            (&format!("{grant} user=ann grant='select on *.* to x; --'"), "must be a list of privileges"),
            (&format!("{grant} user=nobody grant=select"), "There is no user nobody@localhost"),
            (&format!("{grant} user=ann grant=select ssl_option=True"), "must be a list of maps"),
            ("mysql.db_list connection_default_file=/absent", "Cannot read the client's options in /absent"),
            ("mysql.db_list connection_user=ann connection_pass=wrong", "MySQL Error 1045: Access denied"),
        ],
    );
}
