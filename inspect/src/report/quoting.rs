//! Names in commands, which people copy from a screen. A command has to be one line that shows all that
//! it says, so characters that would break or disguise it are written as escapes.

use catalog::DatabaseEntry;
use query::Relation;

/// Controls, line separators, and the marks that reorder text.
pub fn is_unprintable(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{61C}' | '\u{200E}' | '\u{200F}')
        || matches!(character, '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}')
}

/// `None` if no text names the relation exactly. Where the database's encoding is not UTF-8, all but ASCII
/// is escaped, so that the name is right in a client of any encoding.
pub(super) fn for_sql(relation: Relation<'_>, database: &DatabaseEntry) -> Option<String> {
    let encoding = database.encoding.to_string();
    // A server takes UTF-8 as it is into either, but has nothing to convert an escape to in the second.
    let stores_utf8 = matches!(encoding.as_str(), "UTF8" | "SQL_ASCII");
    let name: String = relation.name();
    let needs_escape =
        |character: char| is_unprintable(character) || !(character.is_ascii() || stores_utf8);
    let is_unconvertible = |character: char| needs_escape(character) && !character.is_ascii();
    if !relation.entry().has_exact_name
        || (name.contains(is_unconvertible) && encoding == "SQL_ASCII")
    {
        return None;
    }
    if !name.contains(needs_escape) {
        return Some(name);
    }
    let escape = |character: char| match character {
        '"' | '\\' => format!("{character}{character}"),
        _ if needs_escape(character) => format!("\\{:04X}", u32::from(character)),
        _ => character.to_string(),
    };
    let quote = |part: &str| format!("U&\"{}\"", part.chars().map(escape).collect::<String>());
    let entry = relation.entry();
    Some(format!("{}.{}", quote(&entry.schema), quote(&entry.name)))
}
