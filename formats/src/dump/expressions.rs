//! Stored expressions as SQL that parses back to the same tree.
//!
//! Every operator gets parentheses and every constant its type. Casts that the parser added are left to it again.

use catalog::{NameKind, Node, Oid};
use types::Type;

use super::catalogs::*;
use super::planner::{Planner, Sql};
use super::script::{literal, when};

/// How a call or a cast was written.
const CAST: &str = "1";
const IMPLICIT: &str = "2";
const SYNTAX: &str = "3";

const UNKNOWN: Oid = Oid(705);
const RECORD: Oid = Oid(2249);

#[rustfmt::skip]
const VALUE_FUNCTIONS: [&str; 15] = [
    "CURRENT_DATE", "CURRENT_TIME", "CURRENT_TIME", "CURRENT_TIMESTAMP", "CURRENT_TIMESTAMP", "LOCALTIME", "LOCALTIME",
    "LOCALTIMESTAMP", "LOCALTIMESTAMP", "CURRENT_ROLE", "CURRENT_USER", "USER", "SESSION_USER", "CURRENT_CATALOG",
    "CURRENT_SCHEMA",
];

fn unprintable(node: &Node) -> Missing {
    Missing(format!(
        "its expression has a {} that cannot be printed",
        if node.kind().is_empty() {
            "part"
        } else {
            node.kind()
        }
    ))
}

fn oid_in(node: &Node, field: &str) -> Result<Oid, Missing> {
    node.oid(field).ok_or_else(|| unprintable(node))
}

/// The word that an enum's number stands for.
fn word_for(node: &Node, field: &str, words: &[&'static str]) -> Result<&'static str, Missing> {
    (node
        .word(field)
        .parse()
        .ok()
        .and_then(|number: usize| words.get(number).copied()))
    .ok_or_else(|| unprintable(node))
}

/// The first of `fields` that a node has. Each kind of node has its own name for its type, and for its collation.
pub(super) fn first_oid(node: &Node, fields: &str) -> Oid {
    fields
        .split(' ')
        .find_map(|field| node.oid(field))
        .unwrap_or(Oid(0))
}

impl Planner<'_, '_> {
    /// Its columns are those of `table`.
    pub fn expression(&mut self, node: &Node, table: Oid) -> Sql {
        let list = if node.kind() == "ARRAYEXPR" {
            "elements"
        } else {
            "args"
        };
        let items = node
            .get(list)
            .items()
            .iter()
            .filter(|_| node.kind() != "CASEEXPR");
        let arguments = items
            .map(|it| self.expression(it, table))
            .collect::<Result<Vec<_>, _>>()?;
        let inner = self.optional(node.get("arg"), table)?;
        Ok(match (node.kind(), &arguments[..]) {
            ("VAR", _) => self.column(table, node.number("varattno").unwrap_or(0))?,
            ("CONST", _) => self.constant(node)?,
            ("COERCETODOMAINVALUE", _) => "VALUE".to_owned(),
            ("OPEXPR", [operand]) => {
                format!("({} {operand})", self.operator(oid_in(node, "opno")?)?)
            }
            ("OPEXPR", [left, right]) => {
                format!("({left} {} {right})", self.operator(oid_in(node, "opno")?)?)
            }
            ("SCALARARRAYOPEXPR", [left, right]) => {
                let quantifier = if node.word("useOr") == "true" {
                    "ANY"
                } else {
                    "ALL"
                };
                format!(
                    "({left} {} {quantifier} ({right}))",
                    self.operator(oid_in(node, "opno")?)?
                )
            }
            // These have no way to name an operator that is not on the path.
            ("DISTINCTEXPR" | "NULLIFEXPR", _) if !oid_in(node, "opno")?.is_builtin() => {
                return Err(unprintable(node));
            }
            ("DISTINCTEXPR", [left, right]) => format!("({left} IS DISTINCT FROM {right})"),
            ("NULLIFEXPR", [left, right]) => format!("NULLIF({left}, {right})"),
            ("BOOLEXPR", [operand]) => format!("(NOT {operand})"),
            ("BOOLEXPR", [first, rest @ ..]) => {
                // The cast adds no node, and keeps the parser from merging the two lists.
                let is_nested = node.get("args").items()[0].word("boolop") == node.word("boolop");
                let word = format!(" {} ", node.word("boolop").to_ascii_uppercase());
                format!(
                    "({first}{}{word}{})",
                    when(is_nested, "::boolean"),
                    rest.join(&word)
                )
            }
            ("FUNCEXPR", _) => self.call(node, &arguments)?,
            ("NAMEDARGEXPR", _) => format!(
                "{} => {inner}",
                self.version.quote_identifier(node.word("name"))
            ),
            ("RELABELTYPE" | "COERCEVIAIO" | "ARRAYCOERCEEXPR" | "COERCETODOMAIN", _) => {
                self.cast(node, inner)?
            }
            ("COLLATEEXPR", _) => format!(
                "({inner} COLLATE {})",
                self.collation(first_oid(node, "collOid collation"))?
            ),
            ("CASEEXPR", _) => self.case(node, &inner, table)?,
            ("ARRAYEXPR", []) => format!(
                "ARRAY[]::{}",
                self.type_name(oid_in(node, "array_typeid")?, -1)?
            ),
            ("ARRAYEXPR", _) => format!("ARRAY[{}]", arguments.join(", ")),
            ("ROWEXPR", _)
                if node.oid("row_typeid") == Some(RECORD)
                    || node.word("row_format") == IMPLICIT =>
            {
                format!("ROW({})", arguments.join(", "))
            }
            ("ROWEXPR", _) => format!(
                "ROW({})::{}",
                arguments.join(", "),
                self.type_name(oid_in(node, "row_typeid")?, -1)?
            ),
            ("COALESCEEXPR", _) => format!("COALESCE({})", arguments.join(", ")),
            ("MINMAXEXPR", _) => format!(
                "{}({})",
                word_for(node, "op", &["GREATEST", "LEAST"])?,
                arguments.join(", ")
            ),
            ("SQLVALUEFUNCTION", _) => {
                let precision = node
                    .number("typmod")
                    .filter(|&it| it >= 0)
                    .map(|it| format!("({it})"));
                word_for(node, "op", &VALUE_FUNCTIONS)?.to_owned() + &precision.unwrap_or_default()
            }
            ("NULLTEST", _) => format!(
                "({inner} IS {})",
                word_for(node, "nulltesttype", &["NULL", "NOT NULL"])?
            ),
            ("BOOLEANTEST", _) => {
                let tests = [
                    "TRUE",
                    "NOT TRUE",
                    "FALSE",
                    "NOT FALSE",
                    "UNKNOWN",
                    "NOT UNKNOWN",
                ];
                format!("({inner} IS {})", word_for(node, "booltesttype", &tests)?)
            }
            ("JSONISPREDICATE", _) => {
                let kind = word_for(node, "item_type", &["", " OBJECT", " ARRAY", " SCALAR"])?;
                let keys = when(node.word("unique_keys") == "true", " WITH UNIQUE KEYS");
                format!(
                    "({} IS JSON{kind}{keys})",
                    self.expression(node.get("expr"), table)?
                )
            }
            ("SUBSCRIPTINGREF", _) => self.subscripts(node, table)?,
            ("FIELDSELECT", _) => {
                let row_type = first_oid(
                    node.get("arg"),
                    "vartype funcresulttype resulttype refrestype typeId row_typeid",
                );
                let relation = self.catalogs.one("pg_type", row_type)?.oid("typrelid");
                format!(
                    "({inner}).{}",
                    self.column(relation, node.number("fieldnum").unwrap_or(0))?
                )
            }
            // It stands for the value after `CASE`, which is printed there.
            ("CASETESTEXPR", _) => String::new(),
            _ => return Err(unprintable(node)),
        })
    }

    fn optional(&mut self, node: &Node, table: Oid) -> Sql {
        if *node == Node::Absent {
            Ok(String::new())
        } else {
            self.expression(node, table)
        }
    }

    /// A constant's value in quotes, or NULL.
    pub fn bare_constant(&mut self, node: &Node) -> Sql {
        let type_oid = oid_in(node, "consttype")?;
        let Some(datum) = node.datum().ok_or_else(|| unprintable(node))? else {
            return Ok("NULL".to_owned());
        };
        let class = match NameKind::of_type(type_oid) {
            Some(NameKind::Relation) => Some(RELATION),
            Some(NameKind::Type) => Some(TYPE),
            Some(NameKind::Function | NameKind::Signature) => Some(FUNCTION),
            Some(NameKind::SearchConfiguration) => Some(SEARCH_CONFIGURATION),
            Some(NameKind::SearchDictionary) => Some(SEARCH_DICTIONARY),
            _ => None,
        };
        if let Some((class, &object)) = class.zip(datum.first_chunk()) {
            self.need(class, Oid(u32::from_le_bytes(object)))?;
        }
        let (value_type, mut text) = (
            if type_oid == UNKNOWN {
                Some(Type::Text)
            } else {
                (self.types)(type_oid)
            },
            Vec::new(),
        );
        value_type
            .and_then(|it| it.write_text(&datum, &mut text).ok())
            .ok_or_else(|| unprintable(node))?;
        Ok(literal(
            &self
                .snapshot
                .catalog()
                .database()
                .encoding
                .decode_name(&text),
        ))
    }

    fn constant(&mut self, node: &Node) -> Sql {
        let (text, type_oid) = (self.bare_constant(node)?, oid_in(node, "consttype")?);
        Ok(match (Type::builtin(type_oid.0), text.trim_matches('\'')) {
            (Some(Type::Bool), "t") => "true".to_owned(),
            (Some(Type::Bool), "f") => "false".to_owned(),
            (Some(Type::Int4), digits) if digits.parse::<u32>().is_ok() => digits.to_owned(),
            _ if type_oid == UNKNOWN => text,
            _ => format!(
                "{text}::{}",
                self.type_name(type_oid, node.number("consttypmod").unwrap_or(-1))?
            ),
        })
    }

    fn cast(&mut self, node: &Node, mut inner: String) -> Sql {
        if ["relabelformat", "coerceformat", "coercionformat"]
            .iter()
            .any(|field| node.word(field) == IMPLICIT)
        {
            return Ok(inner);
        }
        // A cast right after `ARRAY[...]` would go to its elements.
        if let Some(own) = node
            .get("arg")
            .oid("array_typeid")
            .filter(|_| node.kind() == "ARRAYCOERCEEXPR")
        {
            inner = format!("{inner}::{}", self.type_name(own, -1)?);
        }
        let modifier = node.number("resulttypmod").unwrap_or(-1);
        Ok(format!(
            "({inner})::{}",
            self.type_name(oid_in(node, "resulttype")?, modifier)?
        ))
    }

    fn call(&mut self, node: &Node, arguments: &[String]) -> Sql {
        let function = oid_in(node, "funcid")?;
        let name = self.function(function)?;
        match (node.word("funcformat"), arguments) {
            (IMPLICIT, [value, ..]) => Ok(value.clone()),
            // A second argument is the modifier.
            (CAST, [value, rest @ ..]) => {
                let modifier = rest.first().and_then(|it| it.parse().ok()).unwrap_or(-1);
                Ok(format!(
                    "({value})::{}",
                    self.type_name(oid_in(node, "funcresulttype")?, modifier)?
                ))
            }
            (SYNTAX, _) if let Some(text) = special_syntax(name.trim_matches('"'), arguments) => {
                Ok(text)
            }
            (_, [leading @ .., last]) if node.word("funcvariadic") == "true" => Ok(format!(
                "{name}({})",
                [leading, &[format!("VARIADIC {last}")]].concat().join(", ")
            )),
            _ => Ok(format!("{name}({})", arguments.join(", "))),
        }
    }

    fn case(&mut self, node: &Node, subject: &str, table: Oid) -> Sql {
        let mut text = format!("CASE {subject}").trim_end().to_owned();
        for branch in node.get("args").items() {
            let test = match (subject, branch.get("expr")) {
                ("", test) => test,
                (_, test) if oid_in(test, "opno")?.is_builtin() => {
                    test.get("args").items().last().unwrap_or(test)
                }
                _ => return Err(unprintable(node)),
            };
            text += &format!(
                " WHEN {} THEN {}",
                self.expression(test, table)?,
                self.expression(branch.get("result"), table)?
            );
        }
        Ok(format!(
            "{text} ELSE {} END",
            self.expression(node.get("defresult"), table)?
        ))
    }

    fn subscripts(&mut self, node: &Node, table: Oid) -> Sql {
        let mut text = format!("({})", self.expression(node.get("refexpr"), table)?);
        for (position, upper) in node.get("refupperindexpr").items().iter().enumerate() {
            text.push('[');
            if let Some(lower) = node.get("reflowerindexpr").items().get(position) {
                text += &(self.optional(lower, table)? + " : ");
            }
            text += &(self.optional(upper, table)? + "]");
        }
        Ok(text)
    }
}

/// The calls that SQL has a grammar of their own for.
fn special_syntax(function: &str, arguments: &[String]) -> Option<String> {
    let bare = |constant: &str| constant.trim_end_matches("::text").to_owned();
    Some(match (function, arguments) {
        ("timezone", [zone, value]) => format!("({value} AT TIME ZONE {zone})"),
        ("timezone", [value]) => format!("({value} AT LOCAL)"),
        ("extract", [field, value]) => format!("EXTRACT({} FROM {value})", bare(field)),
        ("position", [text, part]) => format!("POSITION({part} IN {text})"),
        ("substring", [text, pattern, escape]) if escape.ends_with("'::text") => {
            format!("SUBSTRING({text} SIMILAR {pattern} ESCAPE {escape})")
        }
        ("substring", [text, start, length]) => {
            format!("SUBSTRING({text} FROM {start} FOR {length})")
        }
        ("substring", [text, start]) => format!("SUBSTRING({text} FROM {start})"),
        ("overlay", [text, part, start]) => format!("OVERLAY({text} PLACING {part} FROM {start})"),
        ("overlay", [text, part, start, length]) => {
            format!("OVERLAY({text} PLACING {part} FROM {start} FOR {length})")
        }
        ("btrim", _) => format!("TRIM(BOTH FROM {})", arguments.join(", ")),
        ("ltrim", _) => format!("TRIM(LEADING FROM {})", arguments.join(", ")),
        ("rtrim", _) => format!("TRIM(TRAILING FROM {})", arguments.join(", ")),
        ("overlaps", [start, end, other_start, other_end]) => {
            format!("(({start}, {end}) OVERLAPS ({other_start}, {other_end}))")
        }
        ("normalize", [text]) => format!("NORMALIZE({text})"),
        ("normalize", [text, form]) => {
            format!("NORMALIZE({text}, {})", bare(form).trim_matches('\''))
        }
        ("is_normalized", [text]) => format!("({text} IS NORMALIZED)"),
        ("is_normalized", [text, form]) => {
            format!("({text} IS {} NORMALIZED)", bare(form).trim_matches('\''))
        }
        _ => return None,
    })
}
