//! Rows as JSON.

use std::io::Write;

use engine::{Row, Scan};
use types::Value;

use super::{PrintError, stream};

/// Prints one array of objects. Booleans, integers and finite floats are JSON's own; the rest is text, so
/// that no digit of a `numeric` is lost. Unless they are `consistent`, each says that it is not.
pub fn print_json(
    scan: &Scan<'_>,
    consistent: bool,
    out: &mut dyn Write,
) -> Result<(), PrintError> {
    let names: Vec<_> = scan.columns().map(|(name, _)| name).collect();
    let keys: Vec<String> = names
        .iter()
        .map(|&name| format!("{}:", serde_json::Value::from(name)))
        .collect();
    // Rows have the table's columns and no others, unless there is something to warn of.
    let is_flagged: bool = !consistent && !names.contains(&"consistent");
    let write_row = |row: &Row<'_>, text: &mut Vec<u8>| {
        text.extend_from_slice(b",\n{");
        for (column, key) in keys.iter().enumerate() {
            text.extend_from_slice(key.as_bytes());
            write_json_value(row, column, text)?;
            text.push(b',');
        }
        if is_flagged {
            text.extend_from_slice(b"\"consistent\":false");
        }
        text.pop_if(|last: &mut u8| *last == b',');
        text.push(b'}');
        Ok(())
    };
    out.write_all(b"[")?;
    // Every row starts with a comma, because no job knows whether its row is the first.
    let mut skipped: usize = 1;
    stream(scan, write_row, |chunk: &[u8]| {
        out.write_all(&chunk[std::mem::take(&mut skipped)..])
    })?;
    Ok(out.write_all(b"\n]\n")?)
}

fn write_json_value(row: &Row<'_>, column: usize, text: &mut Vec<u8>) -> Result<(), engine::Error> {
    match row.get(column)? {
        Some(Value::Bool(true)) => text.extend_from_slice(b"true"),
        Some(Value::Bool(false)) => text.extend_from_slice(b"false"),
        Some(value) if is_json_number(value) => drop(row.write_text(column, text)?),
        _ => text.extend_from_slice(
            serde_json::Value::from(row.text(column)?)
                .to_string()
                .as_bytes(),
        ),
    }
    Ok(())
}

fn is_json_number(value: Value<'_>) -> bool {
    match value {
        Value::Int2(_) | Value::Int4(_) | Value::Int8(_) | Value::Oid(_) => true,
        Value::Float4(float) => float.is_finite(),
        Value::Float8(float) => float.is_finite(),
        _ => false,
    }
}
