//! One of apt's sources, as a line of a `.list` file or a stanza of a `.sources` file.

use sylvite_common::{Map, map};

/// The options that the two formats name differently.
const FIELDS: [(&str, &str); 3] = [("arch", "Architectures"), ("lang", "Languages"), ("target", "Targets")];

#[derive(Clone, Default)]
pub struct Entry {
    pub kind: String,
    /// As a line has them, with commas in lists.
    pub options: Vec<(String, String)>,
    pub uri: String,
    pub dist: String,
    pub comps: Vec<String>,
    pub is_disabled: bool,
    pub comment: String,
}

impl Entry {
    pub fn from_line(line: &str) -> Option<Self> {
        let line = line.trim();
        let rest = line.strip_prefix('#').unwrap_or(line).trim_start();
        let (rest, comment) = rest.split_once('#').unwrap_or((rest, ""));
        let (kind, rest) = rest.split_once(char::is_whitespace).filter(|it| ["deb", "deb-src"].contains(&it.0))?;
        let (options, rest) = rest.trim_start().strip_prefix('[').map_or(Some(("", rest)), |it| it.split_once(']'))?;
        let options = options.split_whitespace().map(|it| it.split_once('=').map(|it| (it.0.into(), it.1.into())));
        // The label of a disc may have blanks.
        let (rest, label) =
            (rest.trim_start(), rest.trim_start().find(']').filter(|_| rest.contains("cdrom:[")).unwrap_or(0));
        let (uri, rest) = rest.split_at(label + rest[label..].find(char::is_whitespace)?);
        let mut words = rest.split_whitespace().map(String::from);
        uri.contains(':').then_some(Self {
            kind: kind.into(),
            options: options.collect::<Option<_>>()?,
            uri: uri.into(),
            dist: words.next()?,
            comps: words.collect(),
            is_disabled: line.starts_with('#'),
            comment: comment.trim().into(),
        })
    }

    /// One for each of its types, URIs and suites.
    pub fn from_stanza(stanza: &str) -> Vec<Self> {
        let mut fields = fields(stanza);
        let mut words = |name: &str| {
            let found = fields.extract_if(.., |it| it.0.eq_ignore_ascii_case(name));
            found.flat_map(|it| it.1.split_whitespace().map(String::from).collect::<Vec<_>>()).collect::<Vec<_>>()
        };
        let [kinds, uris, dists, comps, enabled] = ["Types", "URIs", "Suites", "Components", "Enabled"].map(&mut words);
        let is_disabled = enabled.iter().any(|it| ["no", "false"].contains(&&*it.to_lowercase()));
        let shared = Self { options: fields.into_iter().map(option).collect(), comps, is_disabled, ..Self::default() };
        let places = || uris.iter().flat_map(|uri| dists.iter().map(move |dist| (uri.clone(), dist.clone())));
        let of_kind = |kind: &String| {
            places().map(|(uri, dist)| Self { kind: kind.clone(), uri, dist, ..shared.clone() }).collect::<Vec<_>>()
        };
        kinds.iter().flat_map(of_kind).collect()
    }

    /// It leaves out a key that a stanza holds itself.
    pub fn line(&self) -> String {
        let options: Vec<_> =
            self.options.iter().filter(|it| !it.1.contains('\n')).map(|it| format!("{}={}", it.0, it.1)).collect();
        let words = [
            if self.is_disabled { "#" } else { "" },
            &self.kind,
            &if options.is_empty() { String::new() } else { format!("[{}]", options.join(" ")) },
            &self.uri,
            &self.dist,
            &self.comps.join(" "),
            &if self.comment.is_empty() { String::new() } else { format!("#{}", self.comment) },
        ];
        words.into_iter().filter(|it| !it.is_empty()).collect::<Vec<_>>().join(" ")
    }

    pub fn stanza(&self) -> String {
        let own =
            [("Types", &self.kind), ("URIs", &self.uri), ("Suites", &self.dist), ("Components", &self.comps.join(" "))];
        let own = own.map(|(name, value)| (name.to_owned(), value.clone())).into_iter().filter(|it| !it.1.is_empty());
        let disabled = self.is_disabled.then(|| ("Enabled".into(), "no".into()));
        let all = own.chain(self.options.iter().map(field)).chain(disabled);
        all.map(|(name, value)| format!("{name}:{}{value}\n", if value.starts_with('\n') { "" } else { " " })).collect()
    }

    pub fn option(&self, name: &str) -> Option<&str> {
        self.options.iter().find(|it| it.0 == name).map(|it| it.1.as_str())
    }

    pub fn set(&mut self, name: &str, value: String) {
        match self.options.iter_mut().find(|it| it.0 == name) {
            Some(option) => option.1 = value,
            None => self.options.push((name.into(), value)),
        }
    }

    pub fn architectures(&self) -> Vec<&str> {
        sorted(self.option("arch").unwrap_or_default().split_terminator(','))
    }

    /// Whether apt would fetch some of the same lists for both.
    pub fn overlaps(&self, other: &Self) -> bool {
        // Launchpad has had two addresses.
        let place =
            |it: &Self| it.uri.trim_end_matches('/').replace("http://ppa.launchpad.net/", super::apt::LAUNCHPAD);
        let shares =
            self.comps.iter().any(|it| other.comps.contains(it)) || self.comps.is_empty() || other.comps.is_empty();
        (&self.kind, place(self), &self.dist) == (&other.kind, place(other), &other.dist) && shares
    }

    /// The order of components and options does not count, and neither does a comment.
    pub fn means(&self, other: &Self) -> bool {
        let options = |it: &Self| sorted(it.options.iter().map(|it| (it.0.clone(), sorted(it.1.split(',')).join(","))));
        self.overlaps(other)
            && (self.is_disabled, sorted(&self.comps), options(self))
                == (other.is_disabled, sorted(&other.comps), options(other))
    }

    pub fn shown(&self) -> Map {
        map! {
            "comps" => self.comps.clone(),
            "disabled" => self.is_disabled,
            "dist" => &self.dist,
            "type" => &self.kind,
            "uri" => &self.uri,
            "line" => self.line(),
            "architectures" => self.architectures(),
            "signedby" => self.option("signed-by").unwrap_or_default(),
        }
    }
}

fn sorted<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut items = Vec::from_iter(items);
    items.sort();
    items
}

fn fields(stanza: &str) -> Vec<(String, String)> {
    let mut fields = Vec::<(String, String)>::new();
    for line in stanza.lines().map(str::trim_end).filter(|it| !it.is_empty() && !it.starts_with('#')) {
        match fields.last_mut().filter(|_| line.starts_with([' ', '\t'])) {
            Some(last) => last.1 += &format!("\n{line}"),
            None => fields.extend(line.split_once(':').map(|it| (it.0.into(), it.1.trim().into()))),
        }
    }
    fields
}

fn option((field, value): (String, String)) -> (String, String) {
    let name =
        FIELDS.iter().find(|it| it.1.eq_ignore_ascii_case(&field)).map_or(field.to_lowercase(), |it| it.0.into());
    let is_prose = value.contains("BEGIN PGP") || name.starts_with("x-");
    (name, if is_prose { value } else { value.split_whitespace().collect::<Vec<_>>().join(",") })
}

fn field((name, value): &(String, String)) -> (String, String) {
    let capital =
        |word: &str| word.chars().take(1).flat_map(char::to_uppercase).chain(word.chars().skip(1)).collect::<String>();
    let field = FIELDS.iter().find(|it| it.0 == name).map(|it| it.1.into());
    let value = if name.starts_with("x-") { value.clone() } else { value.replace(',', " ") };
    (field.unwrap_or_else(|| name.split('-').map(capital).collect::<Vec<_>>().join("-")), value)
}

#[cfg(test)]
mod fuzz {
    use sylvite_fuzz::Fuzz;

    use super::*;

    #[test]
    fn sources_of_apt() {
        let seeds = [
            "# deb [arch=a,b signed-by=/k] http://a.example/é stable main b # note",
            "deb-src cdrom:[A b]/ c",
            "Types: deb deb-src\nURIs: http://a.example\nSuites: a b\nEnabled: no\nX-Note: a\nSigned-By:\n -----BEGIN PGP\n .\n",
        ];
        Fuzz::new(seeds).mebibytes(64).text(|text| {
            // A stanza stands for every combination of its types, addresses and suites.
            if text.split_whitespace().count() > 30 {
                return false;
            }
            let entries: Vec<_> = Entry::from_line(text).into_iter().chain(Entry::from_stanza(text)).collect();
            entries.iter().for_each(|entry| {
                assert!(entry.means(entry) && !entry.stanza().is_empty() && !entry.shown().is_empty())
            });
            !entries.is_empty()
        });
    }
}
