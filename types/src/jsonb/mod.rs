//! `jsonb`: a tree of containers, read as a flat series of tokens.
//!
//! ```text
//! container  header (u32), one entry (u32) per child, then the children's bytes
//! header     array (bit 30), object (29), lone scalar (28), count (low 28)
//! entry      is an end offset (bit 31), kind (3 bits), length or end offset (low 28)
//! ```
//!
//! An object of `count` pairs has all its keys, already in printing order, before all its values.
//! A scalar at the root is wrapped in an array of one. Numbers and nested containers start at a
//! multiple of four, and their length includes that padding.
//!
//! Documents can nest thousands of levels deep, so the walk keeps its own stack. Children never
//! overlap, so even a damaged document takes time in proportion to its size.
//!
//! PostgreSQL defines the format in `utils/jsonb.h`.

mod parse;
mod print;

use smallvec::SmallVec;

use crate::bytes::take_word;
use crate::lookup3::hash_bytes;
use crate::{MalformedValue, Numeric, Varlena};
pub(super) use parse::parse;
pub(super) use print::write_string;

const LOW_BITS: u32 = 0x0FFF_FFFF;
const IS_END_OFFSET: u32 = 1 << 31;

const OBJECT: u32 = 1 << 29;
const ARRAY: u32 = 1 << 30;
const LONE_SCALAR: u32 = ARRAY | 1 << 28;

const STRING: u32 = 0;
const NUMBER: u32 = 1;
const FALSE: u32 = 2;
const TRUE: u32 = 3;
const NULL: u32 = 4;
const CONTAINER: u32 = 5;

const OUT_OF_BOUNDS: MalformedValue = MalformedValue("jsonb child lies outside its container");

/// A `jsonb` document, not yet checked.
#[derive(Clone, Copy, Debug)]
pub struct Jsonb<'a> {
    root: &'a [u8],
}

/// One step through a document. A container is named by the top bits of its header.
#[derive(Clone, Copy, Debug)]
enum Token<'a> {
    Begin(u32),
    End(u32),
    Key(&'a [u8]),
    String(&'a [u8]),
    Number(Numeric<'a>),
    Bool(bool),
    Null,
}

impl Token<'_> {
    fn equals(&self, other: &Token<'_>) -> bool {
        match (self, other) {
            (Token::Begin(left), Token::Begin(right)) | (Token::End(left), Token::End(right)) => {
                left == right
            }
            (Token::Key(left), Token::Key(right)) | (Token::String(left), Token::String(right)) => {
                left == right
            }
            (Token::Number(left), Token::Number(right)) => left.compare(right).is_eq(),
            (Token::Bool(left), Token::Bool(right)) => left == right,
            (Token::Null, Token::Null) => true,
            _ => false,
        }
    }
}

impl<'a> Jsonb<'a> {
    pub(super) fn new(root: &'a [u8]) -> Self {
        Self { root }
    }

    fn tokens(&self) -> Tokens<'a> {
        Tokens {
            open: SmallVec::new(),
            upcoming: Some((CONTAINER, self.root)),
        }
    }

    /// Keys are stored in one order, so equal documents have equal tokens. Numbers compare by value.
    pub(super) fn equals(&self, other: &Jsonb<'_>) -> Result<bool, MalformedValue> {
        let (mut ours, mut theirs) = (self.tokens(), other.tokens());
        loop {
            match (ours.next()?, theirs.next()?) {
                (None, None) => return Ok(true),
                (Some(left), Some(right)) if left.equals(&right) => {}
                _ => return Ok(false),
            }
        }
    }

    pub(crate) fn all_text(&self, test: impl Fn(&[u8]) -> bool) -> Result<bool, MalformedValue> {
        let mut tokens = self.tokens();
        while let Some(token) = tokens.next()? {
            if matches!(token, Token::Key(text) | Token::String(text) if !test(text)) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// What `->` with each of `keys` gives, and `->>` with the last.
    pub fn text_at(&self, keys: &[Vec<u8>]) -> Result<Option<Vec<u8>>, MalformedValue> {
        let mut child = (CONTAINER, self.root);
        for key in keys {
            let (CONTAINER, bytes) = child else {
                return Ok(None);
            };
            let mut object = Container::open(bytes)?;
            child = loop {
                match (object.keys.next()?, object.values.next()?) {
                    (Some((_, found)), Some(value)) if found == key => break value,
                    (Some(_), Some(_)) => {}
                    _ => return Ok(None),
                }
            };
        }
        let mut text = Vec::new();
        match child {
            (NULL, _) => return Ok(None),
            (STRING, bytes) => text.extend(bytes),
            _ => Tokens {
                open: SmallVec::new(),
                upcoming: Some(child),
            }
            .write_text(&mut text)?,
        }
        Ok(Some(text))
    }

    pub(super) fn hash(&self) -> Result<u32, MalformedValue> {
        let mut hash: u32 = 0;
        if take_word(&mut { self.root })? & LOW_BITS == 0 {
            return Ok(hash);
        }
        let mut tokens: Tokens<'_> = self.tokens();
        while let Some(token) = tokens.next()? {
            hash = match token {
                Token::Begin(container) => hash ^ container & (OBJECT | ARRAY),
                Token::End(_) => hash,
                Token::Key(text) | Token::String(text) => hash.rotate_left(1) ^ hash_bytes(text),
                Token::Number(number) => hash.rotate_left(1) ^ number.hash(),
                Token::Null => hash.rotate_left(1) ^ 1,
                Token::Bool(true) => hash.rotate_left(1) ^ 2,
                Token::Bool(false) => hash.rotate_left(1) ^ 4,
            };
        }
        Ok(hash)
    }
}

struct Tokens<'a> {
    open: SmallVec<[Container<'a>; 8]>,
    /// The root, or a value whose key has just been returned.
    upcoming: Option<Child<'a>>,
}

impl<'a> Tokens<'a> {
    fn next(&mut self) -> Result<Option<Token<'a>>, MalformedValue> {
        if let Some(child) = self.upcoming.take() {
            return self.enter(child).map(Some);
        }
        let Some(container) = self.open.last_mut() else {
            return Ok(None);
        };
        let Some(value) = container.values.next()? else {
            return Ok(self.open.pop().map(|closed| Token::End(closed.kind)));
        };
        match container.keys.next()? {
            None => self.enter(value).map(Some),
            Some((STRING, key)) => {
                self.upcoming = Some(value);
                Ok(Some(Token::Key(key)))
            }
            Some(_) => Err(MalformedValue("jsonb key is not a string")),
        }
    }

    fn enter(&mut self, (kind, bytes): Child<'a>) -> Result<Token<'a>, MalformedValue> {
        Ok(match kind {
            STRING => Token::String(bytes),
            NUMBER => Token::Number(Numeric::decode(Varlena::parse_plain(bytes)?.0)?),
            FALSE | TRUE => Token::Bool(kind == TRUE),
            NULL => Token::Null,
            CONTAINER => {
                let container: Container<'a> = Container::open(bytes)?;
                let begin: Token<'a> = Token::Begin(container.kind);
                self.open.push(container);
                begin
            }
            _ => return Err(MalformedValue("jsonb child is of an unknown kind")),
        })
    }
}

/// A container that is partly read.
struct Container<'a> {
    kind: u32,
    /// Empty except in an object.
    keys: Children<'a>,
    values: Children<'a>,
}

impl<'a> Container<'a> {
    fn open(mut bytes: &'a [u8]) -> Result<Self, MalformedValue> {
        let header: u32 = take_word(&mut bytes)?;
        let (kind, count) = (header & !LOW_BITS, (header & LOW_BITS) as usize);
        let key_count: usize = match kind {
            OBJECT => count,
            ARRAY => 0,
            LONE_SCALAR if count == 1 => 0,
            _ => return Err(MalformedValue("jsonb container has a bad header")),
        };
        let (entries, data) = bytes
            .split_at_checked(4 * (key_count + count))
            .ok_or(OUT_OF_BOUNDS)?;

        let mut values: Children<'a> = Children {
            entries: entries.as_chunks().0,
            data,
            offset: 0,
        };
        let keys: Children<'a> = Children {
            entries: &values.entries[..key_count],
            ..values
        };
        for _ in 0..key_count {
            values.next()?;
        }
        Ok(Self { kind, keys, values })
    }
}

/// A child's kind, and its bytes without padding.
type Child<'a> = (u32, &'a [u8]);

/// A position among a container's children.
#[derive(Clone, Copy)]
struct Children<'a> {
    entries: &'a [[u8; 4]],
    data: &'a [u8],
    /// Where in `data` the previous child ended.
    offset: usize,
}

impl<'a> Children<'a> {
    fn next(&mut self) -> Result<Option<Child<'a>>, MalformedValue> {
        let Some(entry) = self.entries.split_off_first() else {
            return Ok(None);
        };
        let entry = u32::from_le_bytes(*entry);
        let kind = (entry >> 28) & 7;
        let start = match kind {
            NUMBER | CONTAINER => self.offset.next_multiple_of(4),
            _ => self.offset,
        };
        let mut end = (entry & LOW_BITS) as usize;
        if entry & IS_END_OFFSET == 0 {
            end += self.offset;
        }
        let bytes = self.data.get(start..end).ok_or(OUT_OF_BOUNDS)?;
        self.offset = end;
        Ok(Some((kind, bytes)))
    }
}
