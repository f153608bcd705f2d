//! Arguments that go into a line of a file or onto a command line, and must stay in their place there.

use sylvite_common::Value;
use sylvite_common::function::FromArg;

/// Declares a kind of text, with what may be wrong with it.
macro_rules! checked_text {
    ($(#[$doc:meta])* $kind:ident, $fault:expr) => {
        $(#[$doc])*
        #[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
        pub struct $kind(pub String);

        impl FromArg for $kind {
            fn from_arg(value: Value) -> Result<Self, String> {
                let (text, fault): (_, fn(&str) -> Option<&'static str>) = (String::from_arg(value)?, $fault);
                fault(&text).map_or(Ok(Self(text)), |why| Err(why.into()))
            }
        }

        impl std::ops::Deref for $kind {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl AsRef<str> for $kind {
            fn as_ref(&self) -> &str {
                &self.0
            }
        }

        impl std::fmt::Display for $kind {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(&self.0)
            }
        }

        impl From<&$kind> for Value {
            fn from(text: &$kind) -> Self {
                text.0.as_str().into()
            }
        }
    };
}

checked_text!(
    /// Any text that is one line.
    Line,
    line_fault
);
checked_text!(
    /// A field of /etc/passwd or /etc/shadow.
    Field,
    |text| line_fault(text).or(text.contains(':').then_some("must not hold ':'"))
);
checked_text!(
    /// What no program takes for an option. It may hold spaces, as a path does.
    Operand,
    operand_fault
);
checked_text!(
    /// The name of a user or a group. That of a directory service may hold spaces.
    Name,
    |text| operand_fault(text).or(text.contains([':', ',']).then_some("must not hold ':' or ','"))
);
checked_text!(
    /// One word of a file in which `#` starts a comment.
    Word,
    |text| {
        let is_split = text.contains(|it: char| it.is_whitespace() || it == '#');
        operand_fault(text).or(is_split.then_some("must be one word, without '#'"))
    }
);

/// A list, or text with commas between its items. Empty items, as templates leave, are dropped.
#[derive(Clone, Default)]
pub struct Commas<T>(pub Vec<T>);

impl<T: FromArg> FromArg for Commas<T> {
    fn from_arg(value: Value) -> Result<Self, String> {
        let texts = Vec::<Option<String>>::from_arg(value)?;
        let items = texts.iter().flatten().flat_map(|it| it.split(',')).map(str::trim).filter(|it| !it.is_empty());
        items.map(|it| T::from_arg(it.into())).collect::<Result<_, _>>().map(Self)
    }
}

pub fn join<T: AsRef<str>>(items: impl IntoIterator<Item = T>, between: &str) -> String {
    items.into_iter().map(|it| it.as_ref().to_owned()).collect::<Vec<_>>().join(between)
}

fn line_fault(text: &str) -> Option<&'static str> {
    text.contains(|it: char| it.is_control() && it != '\t').then_some("must be one line, without control characters")
}

fn operand_fault(text: &str) -> Option<&'static str> {
    match text.chars().next() {
        None => Some("must not be empty"),
        Some('-') => Some("must not start with '-'"),
        Some(_) => line_fault(text),
    }
}
