//! The kinds of index.

use access_common::method::IndexMethod;

use crate::AccessMethod;

/// Every kind of index that Millrace knows. A new one needs its crate, and a line here.
pub static INDEX_METHODS: &[&dyn IndexMethod] = &[
    &access_nbtree::Btree,
    &access_hash::Hash,
    &access_bloom::Bloom,
    &access_gin::Gin,
    &access_gist::Gist,
    &access_spgist::Spgist,
    &access_brin::Brin,
];

/// The one of [`INDEX_METHODS`] that implements `method`.
pub fn index_method(method: &AccessMethod) -> Option<&'static dyn IndexMethod> {
    (INDEX_METHODS.iter().copied()).find(|known| known.name() == method.name())
}
