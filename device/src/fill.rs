//! Puts a function's arguments into a profile's request.

use sylvite_common::Map;

use crate::{DeviceError, Result};

/// Replaces each `{name}` with that argument, as `escape` makes it safe for the protocol or refuses it. Any other brace
/// stays, so JSON and regular expressions need no quoting.
pub fn fill(template: &str, args: &Map, escape: impl Fn(&str) -> Result<String>) -> Result<String> {
    let (mut filled, mut rest) = (String::new(), template);
    while let Some((before, after)) = rest.split_once('{') {
        filled += before;
        let is_name = |name: &str| !name.is_empty() && name.bytes().all(|it| it.is_ascii_lowercase() || it == b'_');
        let Some((name, after)) = after.split_once('}').filter(|(name, _)| is_name(name)) else {
            filled.push('{');
            rest = after;
            continue;
        };
        let value = args.get(name).ok_or_else(|| DeviceError::invalid(format!("there is no argument {{{name}}}")))?;
        filled += &escape(&value.exposed().py_str())?;
        rest = after;
    }
    Ok(filled + rest)
}
