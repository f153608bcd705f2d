//! The figures as a Markdown table.

pub struct Row {
    what: String,
    unit: &'static str,
    figures: Pair<f64>,
    target: Target,
}

#[derive(Clone, Copy)]
pub struct Pair<T> {
    pub sylvite: T,
    pub salt: Option<T>,
}

pub enum Target {
    /// Salt's figure is at least this many times Sylvite's.
    Ratio(f64),
    /// Sylvite's figure is at least this many times Salt's.
    Times(f64),
    AtMost(f64),
    AtLeast(f64),
    None,
}

impl<T: Copy> Pair<T> {
    pub fn map<U>(self, part: impl Fn(T) -> U) -> Pair<U> {
        Pair { sylvite: part(self.sylvite), salt: self.salt.map(part) }
    }
}

impl Row {
    pub fn new(what: impl Into<String>, unit: &'static str, figures: Pair<f64>, target: Target) -> Self {
        Self { what: what.into(), unit, figures, target }
    }

    /// Of Sylvite alone.
    pub fn own(what: impl Into<String>, unit: &'static str, figure: f64, target: Target) -> Self {
        Self::new(what, unit, Pair { sylvite: figure, salt: None }, target)
    }

    fn cells(&self) -> [String; 6] {
        let (Pair { sylvite, salt }, unit) = (self.figures, self.unit);
        let ratio = match self.target {
            Target::Times(_) => salt.filter(|&salt| salt > 0.0).map(|salt| sylvite / salt),
            _ => salt.filter(|_| sylvite > 0.0).map(|salt| salt / sylvite),
        };
        let (target, is_met) = match self.target {
            Target::Ratio(least) | Target::Times(least) => {
                (format!("at least {least}x"), ratio.map(|ratio| ratio >= least))
            }
            Target::AtLeast(least) => (format!("at least {least} {unit}"), Some(sylvite >= least)),
            Target::AtMost(most) => (format!("at most {most} {unit}"), Some(sylvite <= most)),
            Target::None => ("-".into(), None),
        };
        let cell = |text: Option<String>| text.unwrap_or_else(|| "-".into());
        let figure = |figure: f64| format!("{figure:.1} {unit}");
        let (ratio, verdict) =
            (ratio.map(|it| format!("{it:.1}x")), is_met.map(|it| if it { "met" } else { "missed" }));
        [
            self.what.clone(),
            figure(sylvite),
            cell(salt.map(figure)),
            cell(ratio),
            target,
            cell(verdict.map(String::from)),
        ]
    }
}

pub fn draw(rows: &[Row]) -> String {
    let heading = ["", "Sylvite", "Salt", "Ratio", "Target", "Result"].map(String::from);
    let mut lines: Vec<_> = [heading].into_iter().chain(rows.iter().map(Row::cells)).collect();
    let widths: [usize; 6] = std::array::from_fn(|column| lines.iter().map(|it| it[column].len()).max().unwrap_or(0));
    lines.insert(1, widths.map(|width| "-".repeat(width)));
    let line = |cells: &[String; 6]| {
        cells.iter().zip(widths).map(|(cell, width)| format!("| {cell:width$} ")).collect::<String>() + "|"
    };
    lines.iter().map(line).collect::<Vec<_>>().join("\n")
}
