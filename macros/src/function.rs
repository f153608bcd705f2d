//! Writes the `Function` that goes with a declared `fn`.

use proc_macro2::TokenStream;
use quote::quote;
use syn::punctuated::Punctuated;
use syn::{Error, FnArg, Ident, ItemFn, Meta, Pat, PatType, Result, Token, Type};

use crate::declaration::Declaration;
use crate::param::{describe, doc_of, find, is_named, name_of, optional_reference};

/// The parameters, as statements that build the signature and expressions that fetch the arguments.
#[derive(Default)]
struct Inputs {
    signature: Vec<TokenStream>,
    arguments: Vec<TokenStream>,
    by_name_only: bool,
    /// It takes a `&Place`, and so may block.
    has_thread: bool,
}

pub fn expand(declaration: Declaration, mut item: ItemFn) -> Result<TokenStream> {
    let summary = doc_of(&item.attrs);
    if summary.is_empty() {
        return Err(Error::new_spanned(&item.sig.ident, "a function needs a doc comment, which `sys.doc` shows"));
    }
    let mut inputs = Inputs::default();
    for input in &mut item.sig.inputs {
        let FnArg::Typed(input) = input else { return Err(Error::new_spanned(input, "a function takes no `self`")) };
        inputs.add(input)?;
        input.attrs.retain(|attr| !["doc", "default", "named", "flatten"].iter().any(|it| attr.path().is_ident(it)));
    }
    let Declaration { names, example, out, read_only } = declaration;
    let Inputs { signature, arguments, has_thread, .. } = inputs;
    let out = out.map_or(quote!(None), |out| quote!(Some(#out)));
    let (vis, ident) = (&item.vis, &item.sig.ident);
    let wait = item.sig.asyncness.map(|_| quote!(.await));
    let call = quote!(::sylvite_common::function::IntoReply::into_reply(#ident(#(#arguments),*) #wait));
    let run = match has_thread {
        true => quote!(|place, args| ::sylvite_render::Place::serve(place, args, |__thread, mut __args| {
            let __place = &*__thread.capabilities;
            #call
        })),
        false => quote!(|__place, mut __args| Box::pin(async move { #call })),
    };
    // Types and values have separate namespaces, so `functions![name]` finds this struct under the fn's own name.
    Ok(quote! {
        #[allow(clippy::too_many_arguments)]
        #item

        #[doc(hidden)]
        #[allow(non_camel_case_types)]
        #vis struct #ident {}

        impl #ident {
            #[allow(unused_mut, unused_variables)]
            #vis const FUNCTION: ::sylvite_common::function::Function = ::sylvite_common::function::Function {
                names: &[#(#names),*],
                summary: #summary,
                example: #example,
                out: #out,
                read_only: #read_only,
                signature: || {
                    let mut signature = ::sylvite_common::function::Signature::default();
                    #(#signature)*
                    signature
                },
                run: #run,
            };
        }
    })
}

impl Inputs {
    fn add(&mut self, input: &PatType) -> Result<()> {
        let ty = &*input.ty;
        let argument = if matches!(ty, Type::Reference(reference) if is_named(&reference.elem, "Place")) {
            self.has_thread = true;
            quote!(__thread)
        } else if let Type::Reference(reference) = ty {
            let capability = &reference.elem;
            quote!(::sylvite_common::function::require::<#capability>(__place)?)
        } else if let Some(capability) = optional_reference(ty) {
            quote!(<#capability as ::sylvite_common::capability::Capability>::find(__place))
        } else if is_named(ty, "Kwargs") {
            self.signature.push(quote!(signature.kwargs = true;));
            quote!(__args.take_kwargs())
        } else if let Some(flatten) = find(&input.attrs, "flatten") {
            let order = match &flatten.meta {
                Meta::Path(_) => Punctuated::new(),
                _ => flatten.parse_args_with(Punctuated::<Ident, Token![,]>::parse_terminated)?,
            };
            self.add_struct(ty, &order.into_iter().collect::<Vec<_>>())
        } else {
            self.add_argument(input)?
        };
        self.arguments.push(argument);
        Ok(())
    }

    fn add_struct(&mut self, ty: &Type, order: &[Ident]) -> TokenStream {
        let fields = quote!(<#ty as ::sylvite_common::function::FromArgs>);
        let names = order.iter().map(name_of);
        self.signature.push(quote! {
            // Makes a misspelt field a compile error.
            let _ = |fields: &#ty| { #(let _ = &fields.#order;)* };
            signature.flatten(#fields::PARAMS, &[#(#names),*]);
        });
        quote!(#fields::from_args(&mut __args)?)
    }

    fn add_argument(&mut self, input: &PatType) -> Result<TokenStream> {
        let Pat::Ident(pattern) = &*input.pat else {
            return Err(Error::new_spanned(&input.pat, "a parameter needs a plain name"));
        };
        let name = name_of(&pattern.ident);
        if is_named(&input.ty, "Rest") {
            self.by_name_only = true;
            self.signature.push(quote!(signature.rest = Some(#name);));
            return Ok(quote!(__args.take_rest(#name)?));
        }
        let param = describe(&name, &input.ty, &input.attrs)?;
        let by_name_only = self.by_name_only || find(&input.attrs, "named").is_some();
        let list = if by_name_only { quote!(named) } else { quote!(positional) };
        self.signature.push(quote!(signature.#list.push(#param);));
        Ok(quote!(__args.take(#name)?))
    }
}
