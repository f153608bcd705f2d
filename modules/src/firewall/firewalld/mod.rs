//! `firewalld.*`, through `firewall-cmd`.

mod functions;
mod states;

use std::time::Duration;

use sylvite_common::function::Result;
use sylvite_common::{Map, map};
use sylvite_render::Place;

use crate::host::Tool;

pub use functions::FUNCTIONS;
pub use states::STATES;

const TIMEOUT: Duration = Duration::from_secs(180);

type Settings = Vec<(String, Vec<String>)>;

/// What a command is about. Every value follows its option's `=`, so none can be taken for an option.
#[derive(Clone)]
struct Scope(Place, Tool);

impl Scope {
    fn all(place: &Place, is_permanent: bool) -> Self {
        Self(place.clone(), Tool::new("firewall-cmd").timeout(Some(TIMEOUT)).flag("--permanent", is_permanent))
    }

    /// Without a name it is the default zone.
    fn zone(place: &Place, name: Option<&str>, is_permanent: bool) -> Self {
        Self(place.clone(), Self::all(place, is_permanent).1.args(name.map(|name| format!("--zone={name}"))))
    }

    fn service(place: &Place, name: &str) -> Self {
        Self(place.clone(), Self::all(place, true).1.arg(format!("--service={name}")))
    }

    fn run(&self, option: &str) -> Result<String> {
        Ok(self.1.clone().arg(option).run(&self.0)?.trim_end().into())
    }

    fn words(&self, option: &str) -> Result<Vec<String>> {
        Ok(self.run(option)?.split_whitespace().map(String::from).collect())
    }

    fn lines(&self, option: &str) -> Result<Vec<String>> {
        Ok(self.run(option)?.lines().map(String::from).collect())
    }

    fn ask(&self, option: &str) -> Result<bool> {
        let output = self.1.clone().arg(option).output(&self.0)?;
        if output.stdout.trim() == "no" { Ok(false) } else { output.success().map(|_| true) }
    }
}

fn reload(place: &Place) -> Result<String> {
    Scope::all(place, false).run("--reload")
}

/// As firewalld lists it.
fn forward([port, to_port, protocol, address]: [&str; 4]) -> String {
    format!("port={port}:proto={protocol}:toport={to_port}:toaddr={address}")
}

fn forward_fields(listed: &str) -> Map {
    let mut values = listed.splitn(4, ':').map(|field| field.split_once('=').map_or("", |it| it.1));
    let [port, protocol, to_port, address] = [(); 4].map(|()| values.next().unwrap_or_default());
    map! { "Source port" => port, "Protocol" => protocol, "Destination port" => to_port, "Destination address" => address }
}

/// What `--list-all` prints: each zone's title, and its settings as lists of lines.
fn zones(printed: &str) -> Vec<(String, Settings)> {
    let mut zones = Vec::<(String, Settings)>::new();
    for line in printed.lines().filter(|line| !line.trim().is_empty()) {
        match (zones.last_mut(), line.split_once(':')) {
            (Some((_, settings)), _) if line.starts_with('\t') => {
                settings.last_mut().into_iter().for_each(|(_, lines)| lines.push(line.trim().into()));
            }
            (Some((_, settings)), Some((key, value))) if line.starts_with(' ') => {
                settings.push((key.trim().into(), vec![value.trim().into()]));
            }
            _ => zones.push((line.trim().into(), Vec::new())),
        }
    }
    zones
}

#[cfg(test)]
mod limits {

    use super::*;

    #[tokio::test]
    async fn one_run() {
        crate::host::may_take(3 * 60, |place| Scope::all(place, false).1).await;
    }
}
