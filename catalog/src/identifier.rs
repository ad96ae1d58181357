//! Writing names as SQL identifiers.

use crate::Version;

/// The keywords that cannot stand as a bare name everywhere, in order.
#[rustfmt::skip]
const KEYWORDS: &[&str] = &[
    "all", "analyse", "analyze", "and", "any", "array", "as", "asc", "asymmetric", "authorization",
    "between", "bigint", "binary", "bit", "boolean", "both", "case", "cast", "char", "character",
    "check", "coalesce", "collate", "collation", "column", "concurrently", "constraint", "create",
    "cross", "current_catalog", "current_date", "current_role", "current_schema", "current_time",
    "current_timestamp", "current_user", "dec", "decimal", "default", "deferrable", "desc",
    "distinct", "do", "else", "end", "except", "exists", "extract", "false", "fetch", "float",
    "for", "foreign", "freeze", "from", "full", "grant", "greatest", "group", "grouping", "having",
    "ilike", "in", "initially", "inner", "inout", "int", "integer", "intersect", "interval", "into",
    "is", "isnull", "join", "lateral", "leading", "least", "left", "like", "limit", "localtime",
    "localtimestamp", "national", "natural", "nchar", "none", "normalize", "not", "notnull", "null",
    "nullif", "numeric", "offset", "on", "only", "or", "order", "out", "outer", "overlaps",
    "overlay", "placing", "position", "precision", "primary", "real", "references", "returning",
    "right", "row", "select", "session_user", "setof", "similar", "smallint", "some", "substring",
    "symmetric", "table", "tablesample", "then", "time", "timestamp", "to", "trailing", "treat",
    "trim", "true", "union", "unique", "user", "using", "values", "varchar", "variadic", "verbose",
    "when", "where", "window", "with", "xmlattributes", "xmlconcat", "xmlelement", "xmlexists",
    "xmlforest", "xmlnamespaces", "xmlparse", "xmlpi", "xmlroot", "xmlserialize", "xmltable",
];

#[rustfmt::skip]
const KEYWORDS_SINCE_16: &[&str] = &[
    "json_array", "json_arrayagg", "json_object", "json_objectagg", "system_user",
];

#[rustfmt::skip]
const KEYWORDS_SINCE_17: &[&str] = &[
    "json", "json_exists", "json_query", "json_scalar", "json_serialize", "json_table",
    "json_value", "merge_action",
];

impl Version {
    /// `name` as the server's `quote_ident` would write it.
    pub fn quote_identifier(self, name: &str) -> String {
        let is_plain = |byte: u8| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_');
        let starts_well: bool = name.starts_with(|first: char| !first.is_ascii_digit());
        if starts_well && name.bytes().all(is_plain) && !self.is_keyword(name) {
            return name.to_owned();
        }
        format!("\"{}\"", name.replace('"', "\"\""))
    }

    /// `schema.name`, each part quoted in that way.
    pub fn qualify(self, schema: &str, name: &str) -> String {
        format!(
            "{}.{}",
            self.quote_identifier(schema),
            self.quote_identifier(name)
        )
    }

    fn is_keyword(self, word: &str) -> bool {
        KEYWORDS.binary_search(&word).is_ok()
            || (self.major() >= 16 && KEYWORDS_SINCE_16.contains(&word))
            || (self.major() >= 17 && KEYWORDS_SINCE_17.contains(&word))
    }
}
