//! The names of objects other than relations, as a server prints them under a search path.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use hashbrown::HashMap;

use crate::{CatalogRow, Error, Oid, Server, Version};

/// The output function of true arrays. Types such as `point` and `oidvector` have elements too.
pub const ARRAY_OUT: Oid = Oid(751);

/// A kind of name. Most are the text of one `reg*` type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NameKind {
    /// A schema.
    Schema,
    /// A role.
    Role,
    /// A role, quoted as in an `aclitem`.
    Grantee,
    /// A relation.
    Relation,
    /// A type, without a modifier.
    Type,
    /// A function, with its schema if it is overloaded.
    Function,
    /// A function, with the types of its arguments.
    Signature,
    /// An operator, with its schema if it is overloaded.
    Operator,
    /// An operator, with the types of its operands.
    OperatorSignature,
    /// A collation.
    Collation,
    /// A text search configuration.
    SearchConfiguration,
    /// A text search dictionary.
    SearchDictionary,
}

impl NameKind {
    /// What the `reg*` type with this OID names.
    pub fn of_type(oid: Oid) -> Option<Self> {
        Some(match oid.0 {
            24 => Self::Function,
            2202 => Self::Signature,
            2203 => Self::Operator,
            2204 => Self::OperatorSignature,
            2205 => Self::Relation,
            2206 => Self::Type,
            3734 => Self::SearchConfiguration,
            3769 => Self::SearchDictionary,
            4089 => Self::Schema,
            4096 => Self::Role,
            4191 => Self::Collation,
            _ => return None,
        })
    }

    /// Its catalog, the column of its name, and those others that are needed.
    pub fn catalog(self) -> (&'static str, &'static [&'static str]) {
        match self {
            Self::Schema => ("pg_namespace", &["nspname"]),
            Self::Role | Self::Grantee => ("pg_authid", &["rolname"]),
            Self::Relation => ("pg_class", &["relname", "relnamespace"]),
            Self::Type => (
                "pg_type",
                &["typname", "typnamespace", "typelem", "typoutput"],
            ),
            Self::Function | Self::Signature => {
                ("pg_proc", &["proname", "pronamespace", "proargtypes"])
            }
            Self::Operator | Self::OperatorSignature => (
                "pg_operator",
                &["oprname", "oprnamespace", "oprleft", "oprright"],
            ),
            Self::Collation => ("pg_collation", &["collname", "collnamespace"]),
            Self::SearchConfiguration => ("pg_ts_config", &["cfgname", "cfgnamespace"]),
            Self::SearchDictionary => ("pg_ts_dict", &["dictname", "dictnamespace"]),
        }
    }
}

/// Names by OID.
pub type Names = BTreeMap<Oid, String>;

/// The built-in types that SQL has words for.
#[rustfmt::skip]
const SQL_NAMES: [(u32, &str); 17] = [
    (16, "boolean"), (20, "bigint"), (21, "smallint"), (23, "integer"), (114, "json"), (700, "real"), (701, "double precision"),
    (1042, "character"), (1043, "character varying"), (1083, "time without time zone"),
    (1114, "timestamp without time zone"), (1184, "timestamp with time zone"), (1186, "interval"),
    (1266, "time with time zone"), (1560, "bit"), (1562, "bit varying"), (1700, "numeric"),
];

/// One object of a schema.
struct Member {
    oid: Oid,
    name: String,
    schema: Oid,
    /// What tells it from others of its name; for an array type, its element.
    types: Vec<Oid>,
}

/// The names of one database's objects. Each kind is read when it is first asked for.
pub struct ObjectNames<'a> {
    server: &'a dyn Server,
    version: Version,
    search_path: &'static [&'static str],
    kinds: [OnceCell<Names>; NameKind::SearchDictionary as usize + 1],
}

impl<'a> ObjectNames<'a> {
    /// A name gets its schema unless `search_path` leads to it.
    pub fn new(
        server: &'a dyn Server,
        version: Version,
        search_path: &'static [&'static str],
    ) -> Self {
        Self {
            server,
            version,
            search_path,
            kinds: Default::default(),
        }
    }

    /// All names of one kind, with that of the invalid OID.
    pub fn all(&self, kind: NameKind) -> Result<&Names, Error> {
        let cell = &self.kinds[kind as usize];
        if let Some(names) = cell.get() {
            return Ok(names);
        }
        let mut names = self.spell(kind, &self.read(kind)?)?;
        if !matches!(
            kind,
            NameKind::Operator | NameKind::OperatorSignature | NameKind::Grantee
        ) {
            names.insert(Oid(0), "-".to_owned());
        }
        Ok(cell.get_or_init(|| names))
    }

    fn read(&self, kind: NameKind) -> Result<Vec<Member>, Error> {
        let ((catalog, columns), mut members) = (kind.catalog(), Vec::new());
        let types_in = |row: &CatalogRow| match kind {
            NameKind::Type => {
                Vec::from_iter((row.oid("typoutput") == ARRAY_OUT).then(|| row.oid("typelem")))
            }
            NameKind::Function | NameKind::Signature => row.oids("proargtypes"),
            _ => columns
                .iter()
                .skip(2)
                .map(|column| row.oid(column))
                .collect(),
        };
        self.server
            .read_catalog(catalog, &[&["oid"], columns].concat(), &mut |row| {
                members.push(Member {
                    oid: row.oid("oid"),
                    name: row.text(columns[0]),
                    schema: columns.get(1).map_or(Oid(0), |column| row.oid(column)),
                    types: types_in(row),
                });
            })?;
        Ok(members)
    }

    fn spell(&self, kind: NameKind, members: &[Member]) -> Result<Names, Error> {
        let quoted = |member: &Member| match kind {
            NameKind::Operator | NameKind::OperatorSignature => member.name.clone(),
            NameKind::Grantee
                if member
                    .name
                    .bytes()
                    .all(|it| it.is_ascii_alphanumeric() || it == b'_') =>
            {
                member.name.clone()
            }
            NameKind::Grantee => format!("\"{}\"", member.name.replace('"', "\"\"")),
            _ => self.version.quote_identifier(&member.name),
        };
        if kind.catalog().1.len() == 1 {
            return Ok(members.iter().map(|it| (it.oid, quoted(it))).collect());
        }
        let schemas = self.all(NameKind::Schema)?;
        let schema_of = |member: &Member| schemas.get(&member.schema).map_or("", String::as_str);
        // What the path leads to, by name. An earlier schema hides its like in a later one.
        let mut visible: HashMap<&str, Vec<&Member>> = HashMap::new();
        for &schema in self.search_path {
            for member in members.iter().filter(|it| schema_of(it) == schema) {
                let namesakes = visible.entry(&member.name).or_default();
                let hides = |it: &&Member| {
                    it.schema != member.schema
                        && (kind == NameKind::Type || it.types == member.types)
                };
                if !namesakes.iter().any(hides) {
                    namesakes.push(member);
                }
            }
        }
        let name_of = |member: &Member| {
            let namesakes = visible.get(&*member.name).map_or(&[][..], Vec::as_slice);
            let is_ambiguous =
                matches!(kind, NameKind::Function | NameKind::Operator) && namesakes.len() > 1;
            match !is_ambiguous && namesakes.iter().any(|it| it.oid == member.oid) {
                true => (member.oid, quoted(member)),
                false => (
                    member.oid,
                    format!("{}.{}", schema_of(member), quoted(member)),
                ),
            }
        };
        let mut names: Names = members.iter().map(name_of).collect();
        match kind {
            NameKind::Type => {
                names.extend(SQL_NAMES.map(|(oid, name)| (Oid(oid), name.to_owned())));
                for member in members {
                    let element = member.types.first().and_then(|it| names.get(it));
                    names.extend(element.map(|it| (member.oid, format!("{it}[]"))));
                }
            }
            NameKind::Signature | NameKind::OperatorSignature => {
                let types = self.all(NameKind::Type)?;
                let type_name = |oid: &Oid| {
                    types
                        .get(oid)
                        .filter(|_| oid.0 != 0)
                        .map_or("NONE", String::as_str)
                };
                for member in members {
                    let list: Vec<_> = member.types.iter().map(type_name).collect();
                    *names.entry(member.oid).or_default() += &format!("({})", list.join(","));
                }
            }
            _ => {}
        }
        Ok(names)
    }
}
