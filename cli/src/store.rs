//! `sylvite backup`, `sylvite restore` and `sylvite store`.

use std::fs::File;
use std::io::{BufReader, BufWriter};
use std::path::{Path, PathBuf};

use sylvite_common::config::MasterConfig;
use sylvite_master::{Restore, back_up, leader, migrate_store};
use sylvite_transport::local::{Client, Request};

use crate::daemon::Account;
use crate::failure::{Context, Exit, Failure, code};
use crate::flags::{ConfigDir, Invocation};
use crate::output::{print, text::count};

/// Writes the master's store, keys, histories and audit trail to one file. The master may be running.
#[derive(clap::Parser)]
struct BackupFlags {
    #[command(flatten)]
    config: ConfigDir,
    /// It holds the master's private key, so only its owner can read it
    file: PathBuf,
}

/// Puts a backup in the place of the master's store and keys. A master that is running starts again on it.
#[derive(clap::Parser)]
struct RestoreFlags {
    #[command(flatten)]
    config: ConfigDir,
    file: PathBuf,
    /// Do it. Without this, the backup is only checked
    #[arg(short, long)]
    yes: bool,
}

/// The store that several masters share.
#[derive(clap::Parser)]
enum StoreFlags {
    /// Move this master's data from SQLite to the PostgreSQL server that `store` names
    Migrate {
        #[command(flatten)]
        config: ConfigDir,
    },
    /// Say which master leads
    Status {
        #[command(flatten)]
        config: ConfigDir,
    },
}

pub fn backup(invocation: Invocation) -> Exit {
    let BackupFlags { config, file } = invocation.parse(&[]);
    let (config, writing) = (MasterConfig::load(&config.path())?.config, format!("cannot write {}", file.display()));
    let folder = file.parent().filter(|it| !it.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let draft = tempfile::NamedTempFile::new_in(folder).context(&writing)?;
    let entries = back_up(&config, BufWriter::new(draft.as_file()), &file)?;
    draft.as_file().sync_all().context(&writing)?;
    draft.persist(&file).context(&writing)?;
    print(&format!("{} has the keys and {}.", file.display(), described(entries))).map(|()| code::OK)
}

pub fn restore(invocation: Invocation) -> Exit {
    let RestoreFlags { config, file, yes } = invocation.parse(&[]);
    let archive = File::open(&file).context(format_args!("cannot read {}", file.display()))?;
    let config = as_master(&config)?;
    let restore = Restore::prepare(&config, BufReader::new(archive), &file)?;
    let entries = described(restore.entries);
    if !yes {
        print(&format!("{} is sound, and has the keys and {entries}.", file.display()))?;
        return Err(Failure::usage(
            "nothing was changed: --yes replaces the store and the keys, and undoes all that came after",
        ));
    }
    let mut paused = None;
    if restore.needs_pause() {
        crate::block_on(async {
            let mut client = Client::request(&config.node.sock_dir, &Request::Pause).await?;
            client.next().await?;
            paused = Some(client.into_socket().into_stream().into_std()?);
            Ok(code::OK)
        })?;
    }
    let old = restore.apply()?;
    drop(paused);
    print(&format!("The keys and {entries} are restored. What they replace on this host is in {}.", old.display()))
        .map(|()| code::OK)
}

pub fn store(invocation: Invocation) -> Exit {
    let said = match invocation.parse(&[]) {
        StoreFlags::Migrate { config } => {
            let (entries, old) = migrate_store(&as_master(&config)?)?;
            format!("PostgreSQL has the keys and {}. The old file is now {}.", described(entries), old.display())
        }
        StoreFlags::Status { config } => {
            match MasterConfig::load(&config.path())?.config.store.as_ref().map(leader).transpose()? {
                None => "This master is alone, on SQLite.".into(),
                Some((term, Some(leader))) => format!("{leader} leads, in term {term}."),
                Some((_, None)) => return Err(Failure::new("no master leads")),
            }
        }
    };
    print(&said).map(|()| code::OK)
}

/// Takes on the master's user, who has to own what is written.
fn as_master(dir: &ConfigDir) -> Result<MasterConfig, Failure> {
    let config = MasterConfig::load(&dir.path())?.config;
    let account = Account::for_command(None, &config.node)?;
    account
        .provide_private(&config.node.pki_dir)
        .and_then(|()| account.provide(&config.node.cachedir))
        .context("cannot set up the master's folders")?;
    account.assume().context("cannot change the user")?;
    Ok(config)
}

fn described(entries: u64) -> String {
    format!("{} of the journal", count(entries as usize, "record"))
}
