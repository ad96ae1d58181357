//! The storage parameters of `CREATE TABLE ... WITH` that decide how large a relation is.

use access_common::Test;
use types::{Layout, Type};
use hashbrown::HashMap;

use super::Schema;
use crate::catalog::PG_CLASS;
use crate::{Error, Oid};

/// A relation's storage parameters. `None` stands for its access method's default.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct StorageOptions {
    /// How full a rebuild makes its pages, in percent.
    pub fillfactor: Option<u8>,
    /// The length to which a long row is cut down.
    pub toast_tuple_target: Option<u16>,
    /// Whether a B-tree's equal keys share an entry.
    pub deduplicate_items: Option<bool>,
    /// Whether vacuum cuts off a table's empty tail.
    pub vacuum_truncate: Option<bool>,
    /// The bits in a bloom index's signatures.
    pub length: Option<u16>,
}

impl StorageOptions {
    /// Takes in one `name=value`, which is stored as it was typed.
    fn set(&mut self, option: &str) {
        let Some((name, value)) = option.split_once('=') else {
            return;
        };
        match name {
            "fillfactor" => self.fillfactor = parse_integer(value),
            "toast_tuple_target" => self.toast_tuple_target = parse_integer(value),
            "deduplicate_items" => self.deduplicate_items = Some(is_true(value)),
            "vacuum_truncate" => self.vacuum_truncate = Some(is_true(value)),
            "length" => self.length = parse_integer(value),
            _ => {}
        }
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

impl Schema<'_> {
    /// The parameters of every relation that has some.
    pub fn storage_options(&self) -> Result<HashMap<Oid, StorageOptions>, Error> {
        let text: Layout = Type::Text.layout();
        let mut found: HashMap<Oid, StorageOptions> = HashMap::new();
        self.rows.read(
            PG_CLASS,
            ["oid", "reloptions"],
            &[("reloptions", Test::IsNotNull)],
            |[oid, list]| {
                let mut options: StorageOptions = StorageOptions::default();
                for option in list.elements(text)? {
                    options.set(&String::from_utf8_lossy(option.text()));
                }
                found.insert(oid.oid()?, options);
                Ok(())
            },
        )?;
        Ok(found)
    }
}
