//! `sylvite man`: a command's man page, from the same words as its `--help`.

use clap::Command;
use clap_mangen::Man;
use sylvite_common::VERSION;

use crate::PROGRAM;
use crate::failure::{Exit, Failure, code};
use crate::flags::Invocation;
use crate::output;

const MORE: &str = "The manual is in /usr/share/doc/sylvite, starting at README.md.";

/// Prints a man page, in roff. To read it: sylvite man salt | man -l -
#[derive(clap::Parser)]
struct Flags {
    /// The command [default: sylvite itself]
    command: Option<String>,
    /// List the commands that have a page
    #[arg(long, conflicts_with = "command")]
    list: bool,
}

pub fn main(invocation: Invocation) -> Exit {
    let Flags { command, list } = invocation.parse(&[]);
    if list {
        return output::print(&PROGRAM.listed().map(|it| format!("{}\n", it.0)).collect::<String>()).map(|()| code::OK);
    }
    let Some(name) = command else { return overview() };
    let unknown = || Failure::usage(format!("there is no command `{name}`"));
    let &(_, summary, _) = PROGRAM.listed().find(|it| it.0 == name).ok_or_else(unknown)?;
    PROGRAM.read_flags(&name, Box::new(move |flags| page(flags, summary))).ok_or_else(unknown)?
}

fn overview() -> Exit {
    let rows: String =
        PROGRAM.listed().map(|(name, summary, _)| format!("{}(1): {summary}\n\n", title(name))).collect();
    let about = "Sylvite has Salt's commands, config, keys and SLS files. A command whose name starts with salt also \
        answers to that name alone.";
    let flags = Command::new("sylvite").override_usage("sylvite COMMAND [ARGS]...").disable_help_flag(true);
    page(
        flags.about(format!("{about}\n\n{}", rows.trim_end())),
        "Remote execution and configuration management, in tiers",
    )
}

fn title(name: &str) -> String {
    if name.starts_with("salt") || name == "sylvite" { name.into() } else { format!("sylvite-{name}") }
}

/// The flags of its subcommands are on the same page.
fn page(flags: Command, summary: &'static str) -> Exit {
    let (title, description) = (title(flags.get_name()), flags.get_long_about().or(flags.get_about()).cloned());
    let mut flags = flags.display_name(&title).about(summary).long_about(description.unwrap_or_default());
    flags = flags.disable_help_subcommand(true);
    flags.build();
    let man = Man::new(flags.clone()).title(title.to_uppercase()).source(format!("Sylvite {VERSION}"));
    let mut roff = Vec::new();
    man.render_title(&mut roff)?;
    man.render_name_section(&mut roff)?;
    sections(&flags, &mut roff)?;
    for part in flags.get_subcommands() {
        roff.extend(format!(".SH \"COMMAND {}\"\n", part.get_name()).bytes());
        let mut own = Vec::new();
        sections(part, &mut own)?;
        roff.extend(String::from_utf8_lossy(&own).replace("\n.SH ", "\n.SS ").bytes());
    }
    roff.extend(format!(".SH \"SEE ALSO\"\nsylvite(1). {MORE}\n").bytes());
    output::print(&String::from_utf8_lossy(&roff)).map(|()| code::OK)
}

fn sections(flags: &Command, roff: &mut Vec<u8>) -> std::io::Result<()> {
    let man = Man::new(flags.clone());
    let usage = flags.clone().render_usage().to_string().replace("Usage:", "");
    let lines = usage.lines().map(|line| format!("\\&{}\n.br\n", line.trim().replace('\\', "\\e").replace('-', "\\-")));
    roff.extend(format!("\n.SH SYNOPSIS\n{}", lines.collect::<String>()).bytes());
    man.render_description_section(roff)?;
    if flags.get_arguments().any(|it| !it.is_hide_set()) { man.render_options_section(roff) } else { Ok(()) }
}
