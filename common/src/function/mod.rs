//! Functions: each is declared once, with `#[sylvite_macros::function]`, and called through a [`Registry`].

mod bind;
mod convert;
mod error;
mod registry;
mod reply;
mod signature;
mod switches;
mod words;

pub use bind::Args;
pub use convert::{FromArg, FromArgs, Kwargs, Rest, Unsupported};
pub use error::{Error, Result};
pub use registry::Registry;
pub use reply::{IntoReply, Reply};
pub use signature::{Param, Signature};
pub use switches::{is_disabled, is_whitelisted};
pub use words::{parse_args, parse_value, split_named};

use crate::capability::{BoxFuture, Capabilities, Capability};

/// All that one declaration says.
#[derive(Clone, Copy)]
pub struct Function {
    /// Its name, then its aliases.
    pub names: &'static [&'static str],
    pub summary: &'static str,
    pub example: &'static str,
    /// The outputter that suits its value.
    pub out: Option<&'static str>,
    /// It has no effect, so it may safely repeat.
    pub read_only: bool,
    pub signature: fn() -> Signature,
    pub run: for<'a> fn(&'a dyn Capabilities, Args) -> BoxFuture<'a, Result<Reply>>,
}

impl Function {
    /// The text of `sys.doc`.
    pub fn doc(&self) -> String {
        let doc = (self.signature)().doc(self.names[0], self.summary);
        doc + &format!("\nCLI Example:\n\n    {}\n", self.example.replace('\n', "\n    "))
    }
}

/// Lists declared functions for [`Registry::new`]: `const ALL: &[Function] = functions![ping, echo];`.
#[macro_export]
macro_rules! functions {
    ($($function:ty),* $(,)?) => {
        &[$(<$function>::FUNCTION),*]
    };
}

/// The capability that a parameter asks for.
pub fn require<T: Capability + ?Sized>(place: &dyn Capabilities) -> Result<&T> {
    T::find(place).ok_or_else(|| Error::Invocation(format!("It needs {}, which cannot be had where it ran", T::NAME)))
}
