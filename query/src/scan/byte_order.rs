//! Lets `<` and `>` compare text of the C library's `C.UTF-8` by its bytes, where that can be confirmed.
//!
//! Before glibc 2.35 that locale put some characters elsewhere, and a directory does not say which library
//! its server had.

use access_common::check::{CheckedKey, KeyOrder, Targets};
use access_common::{Constant, ScanKey, Test};
use catalog::{IndexDefinition, IndexKey, TextOrder};
use storage_readstream::ResourceOwner;
use types::Type;

use super::columns::TableColumns;
use super::index::is_ordered;
use crate::{Error, Query, Relation};

/// Refuses `key` if it needs an order that may not be the server's.
///
/// A B-tree on the column shows the server's order. Without one, the library must be known as recent, or
/// no comparison may depend on it.
pub(super) fn confirm(columns: TableColumns<'_>, key: &ScanKey) -> Result<(), Error> {
    let (Test::Compare(comparison, constant), TextOrder::PresumedBytewise { has_recent_library }) = (
        &key.test,
        TextOrder::of(columns.column(key.column).collation.as_deref()),
    ) else {
        return Ok(());
    };
    if !comparison.needs_order() {
        return Ok(());
    }
    let doubt = match ask_indexes(columns.table, key.column)? {
        Some((_, true)) => return Ok(()),
        Some((index, false)) => format!("{} shows that its server's is not", index.name()),
        None if has_recent_library || is_decided_in_ascii(columns, key.column, constant)? => {
            return Ok(());
        }
        None => "no B-tree on it shows how its server sorts text beyond ASCII".to_owned(),
    };
    Err(columns.table.refusal(format!(
        "column {} has the collation C.UTF-8, which is byte order only since glibc 2.35, and {doubt}; \
         test it with = only",
        columns.quoted(key.column)
    )))
}

/// The first readable B-tree that sorts all rows by `column`, and whether it is in byte order.
fn ask_indexes<'db>(
    table: Relation<'db>,
    column: usize,
) -> Result<Option<(Relation<'db>, bool)>, Error> {
    let trees: Vec<_> = (table.indexes())
        .filter(|index| index.entry.is_valid && is_ordered(*index))
        .collect();
    let definitions = table.transaction.describe(trees.iter().copied())?;
    Ok(trees.into_iter().find_map(|index| {
        let definition = definitions.index(index).ok()?;
        let position = (definition.keys.iter())
            .position(|key| key.presumes_order && key.table_column == Some(column))?;
        let holds = is_in_byte_order(index, definition)?;
        // One that compares only some rows by the column can refute the order, but not confirm it.
        let compares_all = position == 0 && !definition.is_partial;
        (compares_all || !holds).then_some((index, holds))
    }))
}

/// `None` if the index is damaged, or cannot be read.
fn is_in_byte_order(index: Relation<'_>, definition: &IndexDefinition) -> Option<bool> {
    let (file, method) = (&index.open_main().ok()?, index.index_method()?);
    let read = |presumes: bool| {
        let describe = |key: &IndexKey| {
            let order = (key.ordered_as.clone().map(KeyOrder::Of))
                .filter(|_| presumes || !key.presumes_order);
            CheckedKey::new(key.column, order)
        };
        let keys: Vec<_> = definition.keys.iter().map(describe).collect();
        let (check, mut targets) = (method.checker(file, &keys, false)?, Targets::default());
        let owner = ResourceOwner::new(file.pool(), "byte order");
        file.visit_pages(&owner, file.blocks_from(0), |block, page| {
            targets.clear();
            match page.is_new() {
                true => Ok(()),
                false => check.check_page(block, page, &mut targets),
            }
        })
        .ok()
    };
    (read(true).map(|()| true)).or_else(|| read(false).map(|()| false))
}

/// Whether each value first differs from `constant` where both are ASCII, which every version sorts alike.
fn is_decided_in_ascii(
    columns: TableColumns<'_>,
    column: usize,
    constant: &Constant,
) -> Result<bool, Error> {
    let mut bound = Vec::new();
    if (constant.value_type.write_text(&constant.datum, &mut bound)).is_err() {
        return Ok(false);
    }
    let query = (Query::new().columns([columns.quoted(column)])).allow_inconsistent();
    let (mut is_decided, mut text) = (true, Vec::new());
    columns.table.scan(&query)?.for_each(|row| {
        text.clear();
        row.write_text(0, &mut text)?;
        is_decided &= match constant.value_type {
            Type::Array(_) => text.is_ascii() && bound.is_ascii(),
            _ => (text.iter().zip(&bound).find(|(own, other)| own != other))
                .is_none_or(|(own, other)| own.is_ascii() && other.is_ascii()),
        };
        Ok::<(), Error>(())
    })?;
    Ok(is_decided)
}
