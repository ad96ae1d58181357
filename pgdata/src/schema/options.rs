//! The storage parameters of `CREATE TABLE ... WITH` that decide how large a relation is.

use access_common::Test;
use hashbrown::HashMap;
use types::Type;

use super::named_rows::NamedRows;
use crate::system::PG_CLASS;
use crate::{Error, Oid, StorageOptions};

/// Takes in one `name=value`, which is stored as it was typed.
fn set(options: &mut StorageOptions, option: &str) {
    match option.split_once('=').unwrap_or_default() {
        ("fillfactor", value) => options.fillfactor = parse_integer(value),
        ("toast_tuple_target", value) => options.toast_tuple_target = parse_integer(value),
        ("deduplicate_items", value) => options.deduplicate_items = Some(is_true(value)),
        ("vacuum_truncate", value) => options.vacuum_truncate = Some(is_true(value)),
        ("length", value) => options.length = parse_integer(value),
        ("pages_per_range", value) => options.pages_per_range = parse_integer(value),
        ("user_catalog_table", value) => options.user_catalog_table = is_true(value),
        _ => {}
    }
}

/// A server takes C's hexadecimal and octal here, and rounds fractions.
fn parse_integer<T: TryFrom<u32>>(text: &str) -> Option<T> {
    let text: String = text.trim().trim_start_matches('+').to_ascii_lowercase();
    let whole: Option<u32> = match text.as_bytes() {
        [b'0', b'x', ..] => u32::from_str_radix(&text[2..], 16).ok(),
        [b'0', ..] => u32::from_str_radix(&text, 8).ok(),
        _ => None,
    };
    let rounded = || Some(text.parse::<f64>().ok()?.round_ties_even() as u32);
    whole.or_else(rounded)?.try_into().ok()
}

/// It has been accepted as a start of `true`, `yes`, `on`, `1` or their opposites.
fn is_true(text: &str) -> bool {
    text.starts_with(['t', 'T', 'y', 'Y', '1']) || text.eq_ignore_ascii_case("on")
}

/// The parameters of every relation that has some.
pub(super) fn read_all(rows: &NamedRows<'_>) -> Result<HashMap<Oid, StorageOptions>, Error> {
    let mut found = HashMap::new();
    rows.read(
        PG_CLASS,
        ["oid", "reloptions"],
        &[("reloptions", Test::IsNotNull)],
        |[oid, list]| {
            let options = found.entry(oid.oid()?).or_default();
            for option in list.elements(Type::Text.layout())? {
                set(options, &String::from_utf8_lossy(option.text()));
            }
            Ok(())
        },
    )?;
    Ok(found)
}
