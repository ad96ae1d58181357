//! The types that a Millrace database can store, by the names that SQL gives them.

use std::str::FromStr;

use crate::{Type, TypeNameError};

/// Each storable scalar with its names, in lower case and with single spaces.
pub(crate) static STORABLE: [(Type, &[&str]); 13] = [
    (Type::Bool, &["bool", "boolean"]),
    (Type::Int2, &["int2", "smallint"]),
    (Type::Int4, &["int4", "int", "integer"]),
    (Type::Int8, &["int8", "bigint"]),
    (Type::Float4, &["float4", "real"]),
    (
        Type::Float8,
        &["float8", "float", "double", "double precision"],
    ),
    (Type::Numeric, &["numeric", "decimal", "dec"]),
    // Without a length, `varchar` holds and compares exactly what `text` does.
    (Type::Text, &["text", "varchar", "character varying"]),
    (Type::Bytea, &["bytea"]),
    (Type::Date, &["date"]),
    (
        Type::Timestamp,
        &["timestamp", "timestamp without time zone"],
    ),
    (
        Type::TimestampTz,
        &["timestamptz", "timestamp with time zone"],
    ),
    (Type::Uuid, &["uuid"]),
];

/// Reads the name of a type that a Millrace table can have, in any case and spacing. As in SQL,
/// `int4[]`, `int4[][]` and `int4 array` are one type.
impl FromStr for Type {
    type Err = TypeNameError;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let spaced: String = (name.to_ascii_lowercase().chars())
            .flat_map(|letter| match letter {
                '[' | ']' | '(' | ')' => vec![' ', letter, ' '],
                _ => vec![letter],
            })
            .collect();
        let mut words: Vec<&str> = spaced.split_whitespace().collect();

        let mut has_modifier: bool = false;
        let mut is_array: bool = false;
        loop {
            let suffix_length: usize = match words[..] {
                [.., "array"] => 1,
                [.., "[", "]"] => 2,
                [.., "[", _, "]"] => 3,
                _ => break,
            };
            has_modifier |= suffix_length == 3;
            is_array = true;
            words.truncate(words.len() - suffix_length);
        }
        let position = |wanted: &str| words.iter().position(|word| *word == wanted);
        if let Some((open, close)) = position("(").zip(position(")"))
            && open < close
        {
            words.drain(open..=close);
            has_modifier = true;
        }

        let mut scalar_name: &str = &words.join(" ");
        if matches!(scalar_name, "char" | "character" | "bpchar") {
            // These have a length even when none is written.
            (scalar_name, has_modifier) = ("text", true);
        }
        let (scalar, _) = (STORABLE.iter())
            .find(|(_, names)| names.contains(&scalar_name))
            .ok_or_else(|| TypeNameError::Unknown(name.trim().into()))?;
        let found: Type = match is_array {
            true => Type::Array(Box::new(scalar.clone())),
            false => scalar.clone(),
        };
        match has_modifier {
            true => Err(TypeNameError::Modifier {
                name: name.trim().into(),
                instead: found,
            }),
            false => Ok(found),
        }
    }
}
