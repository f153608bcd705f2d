//! The attribute that declares a function.

mod declaration;
mod function;
mod param;

use proc_macro::TokenStream;
use syn::parse_macro_input;

/// Declares a function: `#[function("test.echo", example = "salt '*' test.echo hi", read_only)]`.
///
/// `alias = "name"` may repeat, and `out = "name"` picks an outputter. `docs/functions.md` describes the parameters.
#[proc_macro_attribute]
pub fn function(declaration: TokenStream, item: TokenStream) -> TokenStream {
    let expanded = function::expand(parse_macro_input!(declaration), parse_macro_input!(item));
    expanded.unwrap_or_else(syn::Error::into_compile_error).into()
}

/// Makes the fields of a struct into parameters, which a function takes with `#[flatten]`.
#[proc_macro_derive(FromArgs, attributes(default))]
pub fn from_args(item: TokenStream) -> TokenStream {
    param::derive(parse_macro_input!(item)).unwrap_or_else(syn::Error::into_compile_error).into()
}
