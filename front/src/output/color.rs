//! Salt's colours, in the very sequences that it writes.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Color {
    Red = 31,
    Green,
    Yellow,
    Blue,
    Magenta,
    Cyan,
}

/// Paints text, or leaves it as it is.
#[derive(Clone, Copy, Debug, Default)]
pub struct Palette {
    pub enabled: bool,
}

impl Palette {
    /// The colours for a stream, unless the environment asks for none.
    pub fn detect(is_terminal: bool) -> Self {
        let unwanted = || {
            std::env::var_os("NO_COLOR").is_some_and(|it| !it.is_empty())
                || std::env::var_os("TERM").is_some_and(|it| it == "dumb")
        };
        Self { enabled: is_terminal && !unwanted() }
    }

    pub fn paint(self, color: Color, text: &str) -> String {
        self.wrap("", color, text)
    }

    pub fn bold(self, color: Color, text: &str) -> String {
        self.wrap("1;", color, text)
    }

    fn wrap(self, weight: &str, color: Color, text: &str) -> String {
        if self.enabled { format!("\x1b[0;{weight}{}m{text}\x1b[0;0m", color as u8) } else { text.to_owned() }
    }
}
