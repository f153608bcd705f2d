//! Answers to the questions that Debian's packages ask.

use sylvite_common::function::{Error, FromArg, Function, Rest, Result};
use sylvite_common::{Map, Value, functions};
use sylvite_macros::{FromArgs, function};
use sylvite_render::Place;
use sylvite_state::{Others, Planned, Report, Stage, State, StateFunction, states};

use super::transaction::patiently;
use crate::file::source::{Sources, Template, variables};
use crate::host::{Tool, which};

pub const FUNCTIONS: &[Function] = functions![get_selections, show, set, set_file];
pub const STATES: &[StateFunction] = states![Set, SetFile];

const READER: &str = "debconf-get-selections";

#[derive(PartialEq)]
struct Answer {
    package: String,
    question: String,
    kind: String,
    value: String,
}

/// Returns each package's questions, as lists of a name, a type and the answer.
#[function("debconf.get_selections", example = "salt '*' debconf.get_selections", read_only)]
fn get_selections(
    place: &Place,
    /// Include those without an answer.
    #[default(true)]
    fetchempty: bool,
) -> Result<Map> {
    let mut all = Map::new();
    for answer in stored(place)?.into_iter().filter(|it| fetchempty || !it.value.is_empty()) {
        let is_secret = answer.kind == "password" && !answer.value.is_empty();
        let value = if is_secret { Value::secret(answer.value) } else { answer.value.into() };
        if let Value::List(list) = all.entry(answer.package.into()).or_insert(Value::List(Vec::new())) {
            list.push(vec![answer.question.into(), answer.kind.into(), value].into());
        }
    }
    Ok(all)
}

/// Returns one package's questions, or None.
#[function("debconf.show", example = "salt '*' debconf.show tzdata", read_only)]
fn show(place: &Place, name: String) -> Result<Option<Value>> {
    Ok(get_selections(place, true)?.shift_remove(name.as_str()))
}

/// Answers one question. Further words are added to the value.
#[function("debconf.set", example = "salt '*' debconf.set tzdata tzdata/Areas select Europe")]
fn set(
    place: &Place,
    package: String,
    question: String,
    r#type: String,
    value: Value,
    extra: Rest<String>,
) -> Result<bool> {
    let mut answer = Answer::new(package, question, r#type, value)?;
    answer.value = [vec![answer.value], extra.0].concat().join(" ");
    load(place, &answer.line()?).map(|()| true)
}

/// Loads a file of answers, in the format of `debconf-set-selections`.
#[function("debconf.set_file", example = "salt '*' debconf.set_file salt://mysql/answers")]
pub fn set_file(place: &Place, path: String, #[default("base")] saltenv: String) -> Result<bool> {
    load(place, &Sources::one(path).find(place, &saltenv)?.text()?).map(|()| true)
}

fn stored(place: &Place) -> Result<Vec<Answer>> {
    let answer = |line: &str| {
        let mut fields = line.splitn(4, '\t').map(String::from);
        let [package, question, kind] = [fields.next()?, fields.next()?, fields.next()?];
        Some(Answer { package, question, kind, value: fields.next().unwrap_or_default() })
    };
    let text = Tool::new(READER).run(place)?;
    Ok(text.lines().filter(|it| !it.starts_with('#')).filter_map(answer).collect())
}

fn load(place: &Place, text: &str) -> Result<()> {
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    // It passes over a line that it cannot read with a warning, and only a check fails for that.
    let tool = Tool::new("debconf-set-selections").stdin(text);
    let checked = patiently(place, || tool.clone().arg("--checkonly").output(place))?;
    if checked.stderr.contains("error") || checked.stderr.contains("warning") {
        // What follows may be a password.
        let why = checked.stderr.lines().map(|it| it.split(": '").next().unwrap_or(it)).collect::<Vec<_>>();
        return Err(format!("debconf-set-selections refuses the answers: {}", why.join("; ")).into());
    }
    patiently(place, || tool.clone().output(place))?.success().map(drop)
}

impl Answer {
    fn new(package: String, question: String, kind: String, value: Value) -> Result<Self> {
        let wrong = |why| Error::Invocation(format!("The answer to {question} {why}"));
        let value = match kind.as_str() {
            "boolean" => bool::from_arg(value).map_err(wrong)?.to_string(),
            _ => Option::<String>::from_arg(value).map_err(wrong)?.unwrap_or_default(),
        };
        Ok(Self { package, question, kind, value })
    }

    fn line(&self) -> Result<String> {
        let Self { package, question, kind, value } = self;
        let is_word = |it: &&String| !it.is_empty() && !it.contains(char::is_whitespace) && !it.starts_with('#');
        if ![package, question, kind].iter().all(is_word) || value.contains(['\n', '\r']) || value.ends_with('\\') {
            return Err(Error::Invocation(format!(
                "The answer to '{}' does not fit on one line of debconf",
                question.escape_debug()
            )));
        }
        Ok(format!("{package} {question} {kind} {value}\n"))
    }

    fn shown(&self) -> &str {
        if self.kind == "password" { "(password hidden)" } else { &self.value }
    }
}

struct Set;

#[derive(FromArgs)]
struct SetArgs {
    /// The package.
    name: String,
    /// A map from each question to its `type` and `value`.
    data: Map,
}

impl State for Set {
    const NAMES: &[&str] = &["debconf.set"];
    const SUMMARY: &str = "A package's questions have these answers.";
    const OTHERS: Others = Others::Warned;
    type Args = SetArgs;
    /// The answers that are due, and the comment on the others.
    type Plan = (Vec<Answer>, String);

    fn plan(stage: &Stage, SetArgs { name, data }: SetArgs) -> Result<Planned<Self::Plan>> {
        // An earlier state may install debconf-utils.
        let stored = match stored(stage.place) {
            Err(Error::CommandNotFound(_)) => Vec::new(),
            stored => stored?,
        };
        let (mut due, mut same) = (Vec::new(), String::new());
        for (question, given) in &data {
            let (question, fields) = (question.py_str(), given.get("type").zip(given.get("value")));
            let (kind, value) =
                fields.ok_or_else(|| format!("The answer to {question} needs a 'type' and a 'value'"))?;
            let answer = Answer::new(name.clone(), question, kind.py_str(), value.clone())?;
            answer.line()?;
            if stored.contains(&answer) { same += &format!("{} ", answer.question) } else { due.push(answer) }
        }
        let comment = if same.is_empty() { same } else { format!("Unchanged answers: {same}") };
        Ok(if due.is_empty() {
            Planned::right("All specified answers are already set")
        } else {
            Planned::Change((due, comment))
        })
    }

    fn describe((due, comment): Self::Plan) -> Report {
        Report::would(
            comment,
            due.iter().map(|it| ((&it.question).into(), format!("New value: {}", it.shown()).into())).collect(),
        )
    }

    fn apply(stage: &Stage, (due, comment): Self::Plan) -> Result<Report> {
        which(READER).ok_or("debconf.set needs debconf-utils, to tell which answers are set")?;
        load(stage.place, &due.iter().map(Answer::line).collect::<Result<String>>()?)?;
        Ok(Report::done(comment, due.iter().map(|it| ((&it.question).into(), it.shown().into())).collect()))
    }
}

struct SetFile;

#[derive(FromArgs)]
struct FileArgs {
    _name: String,
    source: Sources,
    #[default(false)]
    template: Template,
    context: Option<Map>,
    defaults: Option<Map>,
}

impl State for SetFile {
    const NAMES: &[&str] = &["debconf.set_file"];
    const SUMMARY: &str = "A file of answers is loaded, on every run and without reporting changes.";
    const OTHERS: Others = Others::Warned;
    type Args = FileArgs;
    type Plan = FileArgs;

    fn plan(_: &Stage, args: FileArgs) -> Result<Planned<FileArgs>> {
        Ok(Planned::Change(args))
    }

    fn describe(_: FileArgs) -> Report {
        Report::would("Debconf selections would have been set.", Map::new())
    }

    fn apply(stage: &Stage, args: FileArgs) -> Result<Report> {
        let found = args.source.find(stage.place, stage.saltenv)?;
        let text = match args.template.0 {
            true => found.render(stage.renderer, &variables(Map::new(), args.defaults, args.context))?,
            false => found.text()?,
        };
        load(stage.place, &text).map(|()| Report::done("Debconf selections were set.", Map::new()))
    }
}
