//! One named parameter: of a function, or as a field of a struct.

use proc_macro2::TokenStream;
use quote::quote;
use syn::ext::IdentExt;
use syn::{Attribute, Expr, ExprLit, GenericArgument, Ident, ItemStruct, Lit, PathArguments, Result, Type};

/// The name that callers use. A leading underscore marks a parameter that the body does not read.
pub fn name_of(ident: &Ident) -> String {
    ident.unraw().to_string().trim_start_matches('_').to_owned()
}

/// An expression for the parameter's `Param`.
pub fn describe(name: &str, ty: &Type, attrs: &[Attribute]) -> Result<TokenStream> {
    let default = match find(attrs, "default") {
        Some(attr) => {
            let value: Expr = attr.parse_args()?;
            quote!(Some(|| ::sylvite_common::Value::from(#value)))
        }
        None if is_named(ty, "Option") || is_named(ty, "Unsupported") => quote!(Some(|| ::sylvite_common::Value::Null)),
        None => quote!(None),
    };
    let mut doc = doc_of(attrs);
    if doc.is_empty() && is_named(ty, "Unsupported") {
        doc = "Not supported.".into();
    }
    Ok(quote!(::sylvite_common::function::Param { name: #name, doc: #doc, default: #default }))
}

pub fn derive(item: ItemStruct) -> Result<TokenStream> {
    let (mut params, mut fields) = (Vec::new(), Vec::new());
    for field in &item.fields {
        let ident = field.ident.as_ref().ok_or_else(|| syn::Error::new_spanned(field, "a parameter needs a name"))?;
        let name = name_of(ident);
        params.push(describe(&name, &field.ty, &field.attrs)?);
        fields.push(quote!(#ident: args.take(#name)?));
    }
    let ident = &item.ident;
    Ok(quote! {
        impl ::sylvite_common::function::FromArgs for #ident {
            const PARAMS: &[::sylvite_common::function::Param] = &[#(#params),*];

            fn from_args(args: &mut ::sylvite_common::function::Args) -> ::sylvite_common::function::Result<Self> {
                Ok(Self { #(#fields),* })
            }
        }
    })
}

pub fn find<'a>(attrs: &'a [Attribute], name: &str) -> Option<&'a Attribute> {
    attrs.iter().find(|attr| attr.path().is_ident(name))
}

pub fn doc_of(attrs: &[Attribute]) -> String {
    let line = |attr: &Attribute| match &attr.meta.require_name_value().ok()?.value {
        Expr::Lit(ExprLit { lit: Lit::Str(text), .. }) if attr.path().is_ident("doc") => Some(text.value()),
        _ => None,
    };
    let lines: Vec<String> = attrs.iter().filter_map(line).collect();
    lines.iter().map(|line| line.strip_prefix(' ').unwrap_or(line)).collect::<Vec<_>>().join("\n")
}

pub fn is_named(ty: &Type, name: &str) -> bool {
    matches!(ty, Type::Path(path) if path.path.segments.last().is_some_and(|last| last.ident == name))
}

/// The `T` of `Option<&T>`.
pub fn optional_reference(ty: &Type) -> Option<&Type> {
    let Type::Path(path) = ty else { return None };
    let PathArguments::AngleBracketed(generics) = &path.path.segments.last()?.arguments else { return None };
    match generics.args.first()? {
        GenericArgument::Type(Type::Reference(reference)) if is_named(ty, "Option") => Some(&reference.elem),
        _ => None,
    }
}
