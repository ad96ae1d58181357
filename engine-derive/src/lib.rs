//! `#[derive(Record)]`, which `engine` passes on and documents.

use proc_macro::TokenStream;
use quote::quote;
use syn::ext::IdentExt;
use syn::{Data, DataStruct, DeriveInput, Error, Field, Fields, LitStr, parse_macro_input};

/// Implements `FromRow` and `ToRow` for a struct. Each field is the column of its name, or the one that
/// `#[column("name")]` gives as SQL writes it.
#[proc_macro_derive(Record, attributes(column))]
pub fn derive_record(input: TokenStream) -> TokenStream {
    expand(&parse_macro_input!(input))
        .unwrap_or_else(Error::into_compile_error)
        .into()
}

fn expand(input: &DeriveInput) -> Result<proc_macro2::TokenStream, Error> {
    let Data::Struct(DataStruct {
        fields: Fields::Named(fields),
        ..
    }) = &input.data
    else {
        return Err(Error::new_spanned(
            input,
            "a Record is a struct with named fields",
        ));
    };
    let columns = fields
        .named
        .iter()
        .map(column_of)
        .collect::<Result<Vec<_>, _>>()?;
    let fields: Vec<_> = fields.named.iter().map(|field| &field.ident).collect();
    let (name, (parameters, arguments, bounds)) = (&input.ident, input.generics.split_for_impl());
    Ok(quote! {
        impl #parameters ::engine::FromRow for #name #arguments #bounds {
            fn from_row(row: &::engine::Row<'_>) -> ::core::result::Result<Self, ::engine::Error> {
                ::core::result::Result::Ok(Self { #(#fields: row.get(#columns)?,)* })
            }
        }

        impl #parameters ::engine::ToRow for #name #arguments #bounds {
            fn to_row(&self, row: &mut ::engine::NewRow<'_>) -> ::core::result::Result<(), ::engine::Error> {
                #(row.set(#columns, &self.#fields)?;)*
                ::core::result::Result::Ok(())
            }
        }
    })
}

fn column_of(field: &Field) -> Result<String, Error> {
    match field.attrs.iter().find(|it| it.path().is_ident("column")) {
        Some(attribute) => Ok(attribute.parse_args::<LitStr>()?.value()),
        None => Ok(field
            .ident
            .iter()
            .map(|it| it.unraw().to_string())
            .collect()),
    }
}
