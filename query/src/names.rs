//! Reading names as SQL does, and helping when one leads nowhere.

use catalog::{DirectoryState, Version};
use std::borrow::Cow;

use crate::{Error, ErrorClass, ReadTransaction, Relation};

/// SQL cuts longer identifiers to this many bytes.
const IDENTIFIER_BYTES_MAX: usize = 63;

const SUGGESTIONS_MAX: usize = 5;

/// A message repeats this much of a name: enough for three parts of the greatest length.
const SHOWN_BYTES_MAX: usize = 200;

/// How alike two names must be for one to be suggested, from 0 to 1.
const SIMILARITY_MIN: f64 = 0.6;

/// Splits `text` at each `separator` outside double quotes. Bare parts fold to lower case.
pub fn split_identifiers(text: &str, separator: char) -> Option<Vec<String>> {
    let mut parts: Vec<String> = Vec::new();
    let mut rest: &str = text;
    loop {
        let (part, after) = take_identifier(rest.trim_start(), |character| character == separator)?;
        parts.push(part);
        match after.trim_start() {
            "" => return Some(parts),
            after => rest = after.strip_prefix(separator)?,
        }
    }
}

/// What a message repeats of `text`.
pub fn shown(text: &str) -> String {
    match text.split_at(text.floor_char_boundary(SHOWN_BYTES_MAX)) {
        (start, "") => start.to_owned(),
        (start, _) => format!("{start}..."),
    }
}

/// The columns in a list as SQL writes it.
pub fn split_columns(list: &str) -> Result<Vec<String>, Error> {
    split_identifiers(list, ',')
        .ok_or_else(|| Error::Name(format!("{:?} is not a valid column name", shown(list))))
}

/// The identifier that `text` starts with, and what follows it.
pub fn take_identifier(text: &str, is_separator: impl Fn(char) -> bool) -> Option<(String, &str)> {
    let Some(mut rest) = text.strip_prefix('"') else {
        let (bare, rest) = text.split_at(
            text.find(|character| character == '"' || is_separator(character))
                .unwrap_or(text.len()),
        );
        return (!bare.is_empty()).then(|| (bare.trim_end().to_ascii_lowercase(), rest));
    };
    let mut name: String = String::new();
    loop {
        let (piece, after_quote) = rest.split_once('"')?;
        name.push_str(piece);
        match after_quote.strip_prefix('"') {
            Some(after_doubled) => rest = after_doubled,
            None => return (!name.is_empty()).then_some((name, after_quote)),
        }
        name.push('"');
    }
}

/// Says what is wrong with the name of something new.
pub fn check_new(name: &str) -> Result<(), String> {
    match name.len() {
        _ if name.is_empty() || name.contains('\0') => {
            Err("a name cannot be empty or hold a NUL".to_owned())
        }
        ..=IDENTIFIER_BYTES_MAX => Ok(()),
        _ => Err(format!(
            "{:?} is longer than the {IDENTIFIER_BYTES_MAX} bytes that a name can have",
            shown(name)
        )),
    }
}

/// The error for a column that `table` lacks, with the closest of the `known` ones.
pub fn unknown_column<'a>(
    version: Version,
    table: &str,
    name: &str,
    known: impl Iterator<Item = &'a str>,
) -> Error {
    let advice: String =
        suggest(known.map(|known| (similarity(name, known), version.quote_identifier(known))));
    Error::Name(format!(
        "{table} has no column {}{advice}",
        version.quote_identifier(&shown(name))
    ))
}

/// The one column that `text` names as SQL writes it.
#[inline]
pub fn one_column(text: &str) -> Result<Cow<'_, str>, Error> {
    if !text.is_empty()
        && text
            .bytes()
            .all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'))
    {
        return Ok(text.into());
    }
    match <[String; 1]>::try_from(split_columns(text)?) {
        Ok([name]) => Ok(name.into()),
        Err(_) => Err(Error::Name(format!("{text:?} is not one column"))),
    }
}

/// The same for a column that `desc` or `asc` may follow, in a list. Says for each whether it is descending.
pub fn split_sort_columns(list: &str) -> Result<Vec<(String, bool)>, Error> {
    let invalid = || Error::Name(format!("{:?} is not a valid column name", shown(list)));
    let (mut columns, mut rest) = (Vec::new(), list);
    loop {
        let (name, after) =
            take_identifier(rest.trim_start(), |it| it == ',' || it.is_whitespace())
                .ok_or_else(invalid)?;
        let (word, later) = after
            .split_once(',')
            .map_or((after, None), |(word, later)| (word, Some(later)));
        let direction = ["", "asc", "desc"]
            .iter()
            .position(|it| it.eq_ignore_ascii_case(word.trim()));
        columns.push((name, direction.ok_or_else(invalid)? == 2));
        match later {
            Some(later) => rest = later,
            None => return Ok(columns),
        }
    }
}

/// Whether `wanted` names what the catalogs call `stored`.
pub fn matches(wanted: &str, stored: &str) -> bool {
    wanted == stored
        || wanted.len() > IDENTIFIER_BYTES_MAX
            && wanted[..wanted.floor_char_boundary(IDENTIFIER_BYTES_MAX)] == *stored
}

/// A relation's name, taken apart.
#[derive(Debug)]
pub struct RelationName<'a> {
    /// As it was written.
    pub text: &'a str,
    /// The first of three parts.
    pub database: Option<String>,
    schema: Option<String>,
    name: String,
}

impl<'a> RelationName<'a> {
    /// Reads one of up to three parts.
    pub fn parse(text: &'a str) -> Result<Self, Error> {
        let mut parts = split_identifiers(text, '.').unwrap_or_default();
        match (parts.pop(), parts.pop(), parts.pop()) {
            (Some(name), schema, database) if parts.is_empty() => Ok(Self {
                text,
                database,
                schema,
                name,
            }),
            _ => Err(Error::Name(format!(
                "{:?} is not a valid relation name; a part with a dot in it needs double quotes",
                shown(text)
            ))),
        }
    }

    /// Whether it names no other database than this.
    pub fn may_be_in(&self, database: &str) -> bool {
        self.database.as_ref().is_none_or(|own| own == database)
    }

    /// The relation that it means in one database, if any.
    pub fn find<'db>(
        &self,
        transaction: &'db ReadTransaction<'db>,
    ) -> Result<Option<Relation<'db>>, Error> {
        let schema = self.schema.as_deref();
        if let Some(entry) = transaction
            .catalog()
            .relation_named(schema.unwrap_or("public"), &self.name)
        {
            return Ok(Some(Relation::new(transaction, entry)));
        }
        let candidates: Vec<_> = transaction
            .relations()
            .filter(|relation| matches(&self.name, &relation.entry.name))
            .filter(|relation| schema.is_none_or(|schema| matches(schema, &relation.entry.schema)))
            .collect();
        let in_public = candidates
            .iter()
            .find(|relation| relation.entry.schema == "public");
        match (in_public, candidates.as_slice()) {
            (Some(relation), _) | (None, [relation]) => Ok(Some(*relation)),
            (None, []) => Ok(None),
            (None, _) => Err(Error::Name(format!(
                "relation name {} is ambiguous in database {:?}{}",
                self.text.trim(),
                transaction.catalog().database().name,
                did_you_mean(candidates.iter().map(Relation::name)),
            ))),
        }
    }

    /// Whether it can mean the relation `name` in `schema`.
    pub fn can_mean(&self, schema: Option<&str>, name: &str) -> bool {
        let is_in_schema = |wanted: &String| schema.is_some_and(|it| matches(wanted, it));
        matches(&self.name, name) && self.schema.as_ref().is_none_or(is_in_schema)
    }

    /// The error for a name that is not in `database`, or in none at all. It may be in one of `others`.
    pub fn absent(
        &self,
        database: Option<&str>,
        close: Suggestions,
        others: &[&str],
        state: DirectoryState,
    ) -> Error {
        let place = database.map_or("any database".to_owned(), |name| {
            format!("database {name:?}")
        });
        let message = format!(
            "there is no relation {} in {place}{}{}",
            shown(self.text.trim()),
            suggest(close.0.into_iter()),
            absence_advice(state),
        );
        match others[..others.len().min(SUGGESTIONS_MAX)]
            .join(" or ")
            .as_str()
        {
            "" => Error::Name(message),
            others => Error::WhichDatabase(format!(
                "{message}; choose another database, such as {others}"
            )),
        }
    }

    /// The error for a name that is in each of `databases`.
    pub fn in_several<'b>(&self, databases: impl Iterator<Item = &'b str>) -> Error {
        let databases: Vec<_> = databases.map(|name| format!("{name:?}")).collect();
        Error::WhichDatabase(format!(
            "relation name {} is ambiguous: it is in the databases {}; choose one",
            self.text.trim(),
            databases.join(", "),
        ))
    }
}

/// The relations whose names are close to one that leads nowhere, each with its similarity.
#[derive(Debug, Default)]
pub struct Suggestions(Vec<(f64, String)>);

impl Suggestions {
    /// Adds those of one database. Unless that is the one that a bare name means first, they get its name
    /// in front, and its catalogs, which all databases have, are left out.
    pub fn add(
        &mut self,
        wanted: &RelationName<'_>,
        transaction: &ReadTransaction<'_>,
        is_default: bool,
    ) {
        for relation in transaction.relations() {
            // The whole text counts too, in case a name with a dot in it lacks its quotes.
            let stored = &relation.entry.name;
            let score = similarity(wanted.text, stored).max(similarity(&wanted.name, stored));
            if score >= SIMILARITY_MIN && is_default {
                self.0.push((score, relation.name()));
            } else if score >= SIMILARITY_MIN && !relation.is_system() {
                let database =
                    (relation.version()).quote_identifier(&transaction.catalog().database().name);
                self.0
                    .push((score, format!("{database}.{}", relation.name())));
            }
        }
    }
}

pub(crate) fn resolve<'db>(
    transaction: &'db ReadTransaction<'db>,
    text: &str,
) -> Result<Relation<'db>, Error> {
    let memo = transaction.catalog().memo();
    if let Some(oid) = memo.and_then(|it| it.names.read().get(text).copied()) {
        return transaction.relation_by_oid(oid);
    }
    let (name, database) = (
        RelationName::parse(text)?,
        &transaction.catalog().database().name,
    );
    if name.may_be_in(database)
        && let Some(relation) = name.find(transaction)?
    {
        if let Some(memo) = memo {
            memo.names
                .write()
                .insert(text.to_owned(), relation.entry.oid);
        }
        return Ok(relation);
    }
    let mut suggestions = Suggestions::default();
    suggestions.add(&name, transaction, true);
    Err(name.absent(
        Some(database),
        suggestions,
        &[],
        transaction.catalog().state(),
    ))
}

/// The error for a database that is not among the `known` ones.
pub fn unknown_database<'a>(
    name: &str,
    known: impl Iterator<Item = &'a str>,
    state: DirectoryState,
) -> Error {
    let known: Vec<&str> = known.collect();
    Error::Name(format!(
        "there is no database {name:?}; the cluster has {}{}",
        known.join(", "),
        absence_advice(state),
    ))
}

fn absence_advice(state: DirectoryState) -> ErrorClass {
    match state.is_exact() {
        true => ErrorClass::Failure,
        false => ErrorClass::NotCheckpointed,
    }
}

fn similarity(wanted: &str, stored: &str) -> f64 {
    // The comparison takes the product of their lengths.
    if wanted.len() > SHOWN_BYTES_MAX {
        return 0.0;
    }
    strsim::normalized_damerau_levenshtein(&wanted.to_lowercase(), &stored.to_lowercase())
}

/// The end of a message that offers the most similar of the scored names, if any is close.
fn suggest(scored: impl Iterator<Item = (f64, String)>) -> String {
    let mut close: Vec<(f64, String)> = scored
        .filter(|(score, _)| *score >= SIMILARITY_MIN)
        .collect();
    close.sort_by(|left, right| right.0.total_cmp(&left.0));
    did_you_mean(close.into_iter().map(|(_, name)| name))
}

fn did_you_mean(names: impl Iterator<Item = String>) -> String {
    let names: Vec<String> = names.take(SUGGESTIONS_MAX).collect();
    match names.is_empty() {
        true => String::new(),
        false => format!(" (did you mean {}?)", names.join(" or ")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_split_as_in_sql() {
        let split = |text| split_identifiers(text, '.').map(|parts| parts.join("|"));
        assert_eq!(split(" Sales . ORDERS ").unwrap(), "sales|orders");
        assert_eq!(split(r#""a.B"."say ""hi""""#).unwrap(), r#"a.B|say "hi""#);
        assert_eq!(split("GRÖSSE").unwrap(), "grÖsse");
        for malformed in [
            "", "a.", ".a", "a..b", r#""open"#, r#""""#, r#""a"b"#, r#"a"b""#,
        ] {
            assert_eq!(split(malformed), None, "{malformed}");
        }
    }
}
