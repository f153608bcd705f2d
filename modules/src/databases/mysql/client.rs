//! The `mysql` or `mariadb` client, and quoting for it.

use std::fs::File;

use sylvite_common::function::{Error, Result, Unsupported};
use sylvite_macros::FromArgs;
use sylvite_render::Place;

use crate::data::option;
use crate::databases::step::{Server, whole_text};
use crate::host::{Tool, lend, operand, which};

/// [`literal`] counts on backslashes.
const PREAMBLE: &str = "SET SESSION sql_mode = REPLACE(@@sql_mode, 'NO_BACKSLASH_ESCAPES', '');\n";

/// Each default is that of the option `mysql.NAME`, as `mysql.pass`.
#[derive(FromArgs)]
pub struct Mysql {
    connection_host: Option<String>,
    connection_port: Option<String>,
    connection_unix_socket: Option<String>,
    connection_user: Option<String>,
    pub connection_pass: Option<String>,
    pub connection_db: Option<String>,
    connection_charset: Option<String>,
    /// A file of the client's options, such as /etc/mysql/debian.cnf. With it, no `mysql.NAME` option is read.
    connection_default_file: Option<String>,
    _connection_default_group: Unsupported,
    _connection_conv: Unsupported,
    _client_flags: Unsupported,
}

impl Mysql {
    /// The first row has the names of the columns. There is none if nothing was found.
    pub fn table(&self, place: &Place, query: &str) -> Result<Vec<Vec<String>>> {
        let text = self.execute(place, query)?;
        Ok(text.split_terminator('\n').map(|line| line.split('\t').map(unescaped).collect()).collect())
    }

    pub fn rows(&self, place: &Place, query: &str) -> Result<Vec<Vec<String>>> {
        Ok(self.table(place, query)?.into_iter().skip(1).collect())
    }

    pub fn version(&self, place: &Place) -> Result<String> {
        Ok(self.rows(place, "SELECT VERSION()")?.concat().concat())
    }

    /// The text of an option file, which keeps the password off the command line.
    fn options(&self, place: &Place, sql: &str) -> Result<String> {
        let setting = |given: &Option<String>, name: &str| -> Result<_> {
            let configured =
                option(place, &format!("mysql.{name}"))?.filter(|_| self.connection_default_file.is_none());
            Ok(given.clone().or(configured).filter(|it| !it.is_empty()))
        };
        let charset = setting(&self.connection_charset, "charset")?.unwrap_or("utf8mb4".into());
        if !charset.starts_with("utf8") && !sql.is_ascii() {
            return Err(Error::Invocation(format!(
                "Text outside ASCII needs a `connection_charset` of utf8, not {charset}"
            )));
        }
        let (port, socket) =
            (setting(&self.connection_port, "port")?, setting(&self.connection_unix_socket, "unix_socket")?);
        let options = [
            ("protocol", port.as_ref().filter(|it| *it != "3306" && socket.is_none()).map(|_| "tcp".into())),
            ("host", setting(&self.connection_host, "host")?),
            ("port", port),
            ("socket", socket),
            ("user", setting(&self.connection_user, "user")?),
            ("password", setting(&self.connection_pass, "pass")?),
            ("database", setting(&self.connection_db, "db")?),
            ("default-character-set", Some(charset)),
        ];
        let quoted =
            |value: String| value.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n").replace('\r', "\\r");
        let lines = options.into_iter().filter_map(|(name, value)| Some(format!("{name}=\"{}\"\n", quoted(value?))));
        let included = setting(&self.connection_default_file, "default_file")?;
        // The client passes over a file that it cannot read, and would log in as somebody else.
        if let Some(path) = &included {
            File::open(path).map_err(|why| format!("Cannot read the client's options in {path}: {why}"))?;
        }
        let include = included.as_deref().map(operand).transpose()?.map(|path| format!("!include {path}\n"));
        Ok(format!("{}[mysql]\n{}", include.unwrap_or_default(), lines.collect::<String>()))
    }
}

impl Server for Mysql {
    fn execute(&self, place: &Place, sql: &str) -> Result<String> {
        let file = lend(self.options(place, sql)?.as_bytes(), None)?;
        let client =
            Tool::new(which("mariadb").unwrap_or("mysql".into())).arg(format!("--defaults-file={}", file.display()));
        // With `local-infile`, the server may ask for any file of this host, in answer to any statement.
        let client = client.args(["--batch", "--binary-mode", "--local-infile=0", "--connect-timeout=30"]);
        let output = client.stdin([PREAMBLE, whole_text(sql)?].concat()).output(place)?;
        // The rest of what it says may be the statement, with a password in it.
        let error = output.stderr.lines().find_map(|line| line.strip_prefix("ERROR ")?.split_once(": "));
        match error {
            Some((code, why)) => Err(format!("MySQL Error {}: {why}", code.split(' ').next().unwrap_or(code)).into()),
            None => output.success(),
        }
    }
}

pub fn name(text: &str) -> String {
    format!("`{}`", text.replace('`', "``"))
}

pub fn literal(text: &str) -> String {
    format!("'{}'", text.replace('\\', "\\\\").replace('\'', "''"))
}

pub fn account(user: &str, host: &str) -> String {
    format!("{}@{}", literal(user), literal(host))
}

fn unescaped(field: &str) -> String {
    let plain = |part: &str| part.replace("\\n", "\n").replace("\\t", "\t").replace("\\0", "\0");
    field.split("\\\\").map(plain).collect::<Vec<_>>().join("\\")
}
