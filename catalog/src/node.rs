//! `pg_node_tree`, the text in which the catalogs keep expressions. The nodes are those of `nodes/primnodes.h`.
//!
//! ```text
//! {OPEXPR :opno 96 :args ({VAR :varattno 1} {CONST :constlen 4 :constvalue 4 [ 7 0 0 0 0 0 0 0 ]})}
//! ```

use types::{Oid, Varlena};

/// Deeper than anyone writes, and shallow enough for any stack.
const DEPTH_MAX: usize = 200;

/// A stored expression, or a part of one. Asked for what it does not have, it answers with nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Node {
    /// `<>`.
    #[default]
    Absent,
    /// A number, a flag or a name.
    Word(String),
    /// A constant's value.
    Bytes(Vec<u8>),
    /// `(...)`.
    List(Vec<Node>),
    /// `{KIND :field value ...}`.
    Fields(String, Vec<(String, Node)>),
}

impl Node {
    /// `None` if the text is malformed, or nests too deeply.
    pub fn parse(text: &str) -> Option<Self> {
        let mut tokens = Tokens(text);
        let node = tokens.node(0)?;
        tokens.next().is_none().then_some(node)
    }

    /// Its kind, by the name that it has from version 15 on.
    pub fn kind(&self) -> &str {
        let Self::Fields(kind, _) = self else {
            return "";
        };
        match kind.as_str() {
            "ARRAY" => "ARRAYEXPR",
            "CASE" => "CASEEXPR",
            "COALESCE" => "COALESCEEXPR",
            "COLLATE" => "COLLATEEXPR",
            "MINMAX" => "MINMAXEXPR",
            "ROW" => "ROWEXPR",
            "WHEN" => "CASEWHEN",
            kind => kind,
        }
    }

    /// One of its fields.
    pub fn get(&self, name: &str) -> &Self {
        static ABSENT: Node = Node::Absent;
        match self {
            Self::Fields(_, fields) => fields
                .iter()
                .find(|field| field.0 == name)
                .map_or(&ABSENT, |field| &field.1),
            _ => &ABSENT,
        }
    }

    /// The members of a list.
    pub fn items(&self) -> &[Self] {
        match self {
            Self::List(items) => items,
            _ => &[],
        }
    }

    /// A field that is a word.
    pub fn word(&self, name: &str) -> &str {
        match self.get(name) {
            Self::Word(word) => word,
            _ => "",
        }
    }

    /// A field that is a number.
    pub fn number(&self, name: &str) -> Option<i64> {
        self.word(name).parse().ok()
    }

    /// A field that is an OID.
    pub fn oid(&self, name: &str) -> Option<Oid> {
        self.word(name).parse().ok().map(Oid)
    }

    /// The datum of a `CONST`, or NULL.
    pub fn datum(&self) -> Option<Option<Vec<u8>>> {
        let Self::Bytes(bytes) = self.get("constvalue") else {
            return (self.word("constisnull") == "true").then_some(None);
        };
        let mut datum = Vec::new();
        match self.number("constlen")? {
            -1 => match Varlena::parse(bytes).ok()?.0 {
                Varlena::Plain(plain) => datum.extend(plain),
                Varlena::Compressed(compressed) => compressed.decompress_into(&mut datum).ok()?,
                Varlena::External(_) => return None,
            },
            -2 => datum.extend(bytes.strip_suffix(&[0])?),
            length => datum.extend(bytes.get(..length.try_into().ok()?)?),
        }
        Some(Some(datum))
    }

    /// Shows `visit` itself, and every node below.
    pub fn walk(&self, visit: &mut impl FnMut(&Self)) {
        visit(self);
        match self {
            Self::List(items) => items.iter().for_each(|item| item.walk(visit)),
            Self::Fields(_, fields) => fields.iter().for_each(|field| field.1.walk(visit)),
            _ => {}
        }
    }
}

#[derive(Clone, Copy)]
struct Tokens<'a>(&'a str);

impl<'a> Tokens<'a> {
    /// A bracket, or what reaches to one or to a space. A backslash takes the meaning from what follows it.
    fn next(&mut self) -> Option<&'a str> {
        let (text, mut is_escaped) = (self.0.trim_start_matches([' ', '\n', '\t']), false);
        let is_end = |character: char| {
            let was_escaped = is_escaped;
            is_escaped = !was_escaped && character == '\\';
            !was_escaped && "(){} \n\t".contains(character)
        };
        let token;
        (token, self.0) = text.split_at_checked(text.find(is_end).unwrap_or(text.len()).max(1))?;
        Some(token)
    }

    fn skip(&mut self, wanted: &str) -> bool {
        let mut ahead = *self;
        let is_there = ahead.next() == Some(wanted);
        if is_there {
            *self = ahead;
        }
        is_there
    }

    fn node(&mut self, depth: usize) -> Option<Node> {
        Some(match self.next().filter(|_| depth < DEPTH_MAX)? {
            "<>" => Node::Absent,
            "(" => {
                let mut items = Vec::new();
                while !self.skip(")") {
                    items.push(self.node(depth + 1)?);
                }
                Node::List(items)
            }
            "{" => {
                let (kind, mut fields) = (self.next()?, Vec::new());
                while !self.skip("}") {
                    fields.push((
                        self.next()?.strip_prefix(':')?.to_owned(),
                        self.node(depth + 1)?,
                    ));
                }
                Node::Fields(kind.to_owned(), fields)
            }
            ")" | "}" => return None,
            // Its length comes first. Whether its bytes have a sign depends on the server's platform.
            _ if self.skip("[") => {
                let mut bytes = Vec::new();
                while !self.skip("]") {
                    bytes.push(self.next()?.parse::<i16>().ok()? as u8);
                }
                Node::Bytes(bytes)
            }
            word => {
                let mut characters = word.chars();
                let unescaped = std::iter::from_fn(|| match characters.next()? {
                    '\\' => characters.next(),
                    character => Some(character),
                });
                Node::Word(unescaped.collect())
            }
        })
    }
}
