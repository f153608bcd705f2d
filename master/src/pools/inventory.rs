//! An inventory file: the devices of one pool, in YAML or CSV.

use std::collections::HashSet;
use std::path::Path;

use sylvite_common::config::Problem;
use sylvite_common::files::read_text;
use sylvite_common::value::merge;
use sylvite_common::yaml::Document;
use sylvite_common::{Map, MinionId, Value, map};

pub(super) const MAX_DEVICES: usize = 100_000;

pub(crate) type Inventory = Vec<Device>;

#[derive(Debug, PartialEq)]
pub(crate) struct Device {
    pub id: MinionId,
    /// The proxies that can reach it; empty for all.
    pub proxies: Vec<MinionId>,
    /// Merged into its `proxy` pillar.
    pub settings: Map,
}

/// A line and what is wrong there. It never quotes a value, which may be a password.
type Mistake = (usize, String);

/// A device as it was written: its line, its id and its options.
type Row = (usize, String, Map);

pub(super) fn read(file: &Path, pool: &[MinionId]) -> Result<Inventory, Problem> {
    let problem = |line, message| Problem { file: file.to_owned(), line, message };
    let text = read_text(file).map_err(|why| problem(None, format!("cannot read the inventory: {why}")))?;
    let is_csv = file.extension().is_some_and(|it| it.eq_ignore_ascii_case("csv") || it.eq_ignore_ascii_case("tsv"));
    parse(&text, is_csv, pool).map_err(|(line, why)| problem(Some(line), why))
}

fn parse(text: &str, is_csv: bool, pool: &[MinionId]) -> Result<Inventory, Mistake> {
    let rows = if is_csv { csv_rows(text) } else { yaml_rows(text) }?;
    if let Some((line, ..)) = rows.get(MAX_DEVICES) {
        return Err((*line, format!("an inventory holds at most {MAX_DEVICES} devices")));
    }
    let mut seen = HashSet::new();
    let device = |(line, id, mut settings): Row| {
        let id: MinionId = id.parse().map_err(|error| (line, format!("{error}")))?;
        if pool.contains(&id) || !seen.insert(id.clone()) {
            return Err((line, format!("the id {id} is already that of another device or of a proxy")));
        }
        let proxies = proxies(settings.shift_remove("proxies").unwrap_or_default(), pool).map_err(|why| (line, why))?;
        Ok(Device { id, proxies, settings })
    };
    rows.into_iter().map(device).collect()
}

pub(super) fn proxies(written: Value, pool: &[MinionId]) -> Result<Vec<MinionId>, String> {
    let names: Vec<String> = match written {
        Value::Null => Vec::new(),
        Value::List(items) => items.iter().map(Value::py_str).collect(),
        one => one.py_str().split([' ', ',', ';']).filter(|it| !it.is_empty()).map(str::to_owned).collect(),
    };
    let find = |name: String| {
        pool.iter().find(|id| id.as_str() == name).cloned().ok_or(format!("{name} is not a proxy of this pool"))
    };
    names.into_iter().map(find).collect()
}

fn yaml_rows(text: &str) -> Result<Vec<Row>, Mistake> {
    let document = Document::parse(text).map_err(|error| (error.line, error.message))?;
    let map_at = |path: &[&str], value: Option<&Value>| match value {
        None | Some(Value::Null) => Ok(Map::new()),
        Some(Value::Map(map)) => Ok(Map::clone(map)),
        Some(_) => Err((document.line_of(path), format!("expected a map under `{}`", path.join(".")))),
    };
    let top = document.value.as_map().filter(|top| top.contains_key("devices"));
    let top = top.ok_or((1, "expected `devices:`, with a map of ids to options below it".to_owned()))?;
    if let Some(key) = top.keys().map(Value::py_str).find(|key| key != "defaults" && key != "devices") {
        return Err((document.line_of(&[&key]), format!("`{key}` is neither `defaults` nor `devices`")));
    }
    let defaults = map_at(&["defaults"], top.get("defaults"))?;
    let row = |(id, options): (Value, Value)| {
        let (id, mut settings) = (id.py_str(), defaults.clone());
        merge(&mut settings, map_at(&["devices", &id], Some(&options))?);
        Ok((document.line_of(&["devices", &id]), id, settings))
    };
    map_at(&["devices"], top.get("devices"))?.into_iter().map(row).collect()
}

/// The header is the first row with a cell `id`, so a title may stand above it. Its separator is the file's.
fn csv_rows(text: &str) -> Result<Vec<Row>, Mistake> {
    let is_header =
        |line: &str, by: u8| line.split(char::from(by)).any(|cell| column(cell.trim().trim_matches('"')) == "id");
    let separator = |line: &str| {
        [b',', b';', b'\t']
            .into_iter()
            .filter(|by| is_header(line, *by))
            .max_by_key(|by| line.split(char::from(*by)).count())
    };
    let found = text.lines().enumerate().find_map(|(index, line)| Some((index, separator(line)?)));
    let (skipped, by) = found.ok_or((1, "expected a header row with the column `id`".to_owned()))?;
    let table = text.splitn(skipped + 1, '\n').last().unwrap_or_default();
    let mut builder = csv::ReaderBuilder::new();
    let reader =
        builder.delimiter(by).has_headers(false).flexible(true).trim(csv::Trim::All).from_reader(table.as_bytes());

    let (mut header, mut rows): (Vec<String>, _) = (Vec::new(), Vec::new());
    for record in reader.into_records() {
        let record = record.map_err(|error| (skipped + 1, error.to_string()))?;
        let line = skipped + record.position().map_or(1, |at| at.line() as usize);
        if header.is_empty() {
            header = record.iter().map(column).collect();
            let twice = header.iter().enumerate().find(|(at, name)| !name.is_empty() && header[..*at].contains(name));
            twice.map_or(Ok(()), |(_, name)| Err((line, format!("the column `{name}` is there twice"))))?;
        } else if record.iter().any(|cell| !cell.is_empty()) && !record[0].starts_with(['#', '`']) {
            rows.push(csv_row(line, &header, &record)?);
        }
    }
    Ok(rows)
}

/// Cells stay text, so a password of digits keeps its zeros. A column such as `grains.role` makes nested maps.
fn csv_row(line: usize, header: &[String], record: &csv::StringRecord) -> Result<Row, Mistake> {
    let mut settings = Map::new();
    for (index, cell) in record.iter().enumerate().filter(|(_, cell)| !cell.is_empty()) {
        let name = header.get(index).filter(|name| !name.is_empty());
        let name =
            name.ok_or((line, format!("cell {} has no column; put a value with a separator in quotes", index + 1)))?;
        if cell.contains('\n') {
            return Err((line, format!("the cell `{name}` runs over several lines; is a quote left open?")));
        }
        let nested = name.rsplit('.').fold(Value::from(cell), |inner, key| map! { key => inner }.into());
        merge(&mut settings, nested.into_map().unwrap_or_default());
    }
    let id = settings.shift_remove("id").ok_or((line, "the cell `id` is empty".to_owned()))?;
    Ok((line, id.py_str(), settings))
}

/// `Key File` is `key_file`. What follows a dot keeps its case, since it may name a grain.
fn column(written: &str) -> String {
    let (option, rest) = written.split_at(written.find('.').unwrap_or(written.len()));
    option.to_lowercase().replace([' ', '-'], "_") + rest
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(text: &str, is_csv: bool) -> Result<Inventory, Mistake> {
        parse(text, is_csv, &["px1".parse().unwrap(), "px2".parse().unwrap()])
    }

    #[test]
    fn a_spreadsheet_reads_like_the_yaml_of_the_same_devices() {
        let yaml = "defaults: {proxytype: serial}\ndevices:\n  a: {password: '007;x', grains: {Role: io}, proxies: [px1, px2]}\n  b:\n";
        let expected = parsed(yaml, false).unwrap();
        assert_eq!(
            expected[0].settings,
            map! { "proxytype" => "serial", "password" => "007;x", "grains" => map! { "Role" => "io" } }
        );
        for csv in [
            "id,proxytype,password,grains.Role,proxies\na,serial,007;x,io,px1 px2\nb,serial\n",
            "Our devices\n\n\"ID\" ; Proxytype;Password;Grains.Role;Proxies;\na; serial ;\"007;x\";io;px1,px2;\n;;;;;\n# spare\nb;serial;;;;\n```",
            "proxytype\tid\tpassword\tgrains.Role\tproxies\nserial\ta\t007;x\tio\tpx1;px2\nserial\tb\n",
        ] {
            assert_eq!(parsed(csv, true).unwrap(), expected, "{csv}");
        }
    }

    #[test]
    fn a_mistake_is_named_with_its_line() {
        for (text, is_csv, line, words) in [
            ("", false, 1, "expected `devices:`"),
            ("devices:\n  a: {}\n  ../b: {}", false, 3, "not a valid id"),
            ("devices:\n  a: hunter2", false, 2, "expected a map under `devices.a`"),
            ("devices:\n  a: {proxies: px9}", false, 2, "px9 is not a proxy of this pool"),
            ("name,host\na,h", true, 1, "the column `id`"),
            ("title\nid,host\na,h\na,h", true, 4, "already that of another"),
            ("id,password\na,hunter2,x", true, 2, "cell 3 has no column"),
            ("id,password\na,\"hunter2\nb,x", true, 2, "is a quote left open"),
            ("id,host\n,h", true, 2, "`id` is empty"),
        ] {
            let (at, why) = parsed(text, is_csv).unwrap_err();
            assert!(at == line && why.contains(words) && !why.contains("hunter2"), "{text}: {at}: {why}");
        }
    }
}
