//! What stands between the attribute's parentheses.

use syn::parse::{Parse, ParseStream};
use syn::{Error, Ident, LitStr, Result, Token};

pub struct Declaration {
    /// The name, then the aliases.
    pub names: Vec<LitStr>,
    pub example: LitStr,
    pub out: Option<LitStr>,
    pub read_only: bool,
}

impl Parse for Declaration {
    fn parse(input: ParseStream) -> Result<Self> {
        let mut names = vec![input.parse::<LitStr>()?];
        let (mut example, mut out, mut read_only) = (None, None, false);
        while input.parse::<Option<Token![,]>>()?.is_some() && !input.is_empty() {
            let key: Ident = input.parse()?;
            let text = || input.parse::<Token![=]>().and_then(|_| input.parse::<LitStr>());
            match key.to_string().as_str() {
                "alias" => names.push(text()?),
                "example" => example = Some(text()?),
                "out" => out = Some(text()?),
                "read_only" => read_only = true,
                _ => return Err(Error::new(key.span(), "expected `example`, `alias`, `out` or `read_only`")),
            }
        }
        if let Some(name) = names.iter().find(|name| !name.value().contains('.')) {
            return Err(Error::new(name.span(), "a name has the form `module.function`"));
        }
        let example = example.ok_or_else(|| Error::new(names[0].span(), "a function needs `example = \"...\"`"))?;
        Ok(Self { names, example, out, read_only })
    }
}
