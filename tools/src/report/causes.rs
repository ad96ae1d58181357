//! The causes that bytes are put down to, as each output names them.

use inspect::{Causes, RelationReport};

/// One thing that space is spent on.
#[derive(Clone, Copy, Debug)]
pub struct Cause {
    /// Its label in Prometheus, and its class in the page.
    pub key: &'static str,
    /// Its column in JSON and CSV, if the library measures it.
    pub column: Option<&'static str>,
    pub name: &'static str,
    pub meaning: &'static str,
    /// Whether a rebuild gives it back.
    pub is_waste: bool,
    /// A relation's bytes of it, if such a relation can have any.
    pub bytes: fn(&RelationReport) -> Option<u64>,
}

/// A cause that is a field of [`Causes`].
macro_rules! measured {
    ($key:literal, $field:ident, $is_waste:literal, $name:literal, $meaning:literal) => {
        Cause {
            key: $key,
            column: Some(stringify!($field)),
            name: $name,
            meaning: $meaning,
            is_waste: $is_waste,
            bytes: |relation: &RelationReport| relation.causes.map(|all: Causes| all.$field),
        }
    };
}

/// What stays, then what goes. For any relation they add up to its size.
#[rustfmt::skip]
pub const CAUSES: [Cause; 11] = [
    measured!("live", live_bytes, false, "live data", "The values of live rows"),
    measured!("header", header_bytes, false, "headers", "Headers of pages and rows, and line pointers"),
    measured!("padding", padding_bytes, false, "padding", "Alignment, which only another column order saves"),
    measured!("reserved", reserved_bytes, false, "fillfactor", "Free space that the fillfactor asks for"),
    Cause {
        key: "index",
        column: None,
        name: "indexes",
        meaning: "What indexes would still take after a rebuild",
        is_waste: false,
        bytes: |relation: &RelationReport| Some(relation.size_bytes - index_bloat(relation)?),
    },
    Cause {
        key: "unknown",
        column: None,
        name: "not predicted",
        meaning: "Relations that are counted at their present size",
        is_waste: false,
        bytes: |relation: &RelationReport| {
            (relation.causes.is_none() && relation.rebuilt_bytes.is_none()).then_some(relation.size_bytes)
        },
    },
    measured!("dropped", dropped_bytes, true, "dropped columns", "Values that live rows still hold"),
    measured!("dead", dead_bytes, true, "dead rows", "Deleted or replaced, and not yet vacuumed"),
    measured!("free", free_bytes, true, "free space", "Room in pages; a little remains after any rebuild"),
    measured!("tail", tail_bytes, true, "empty tail", "Pages at the end, which a plain vacuum cuts off"),
    Cause {
        key: "bloat",
        column: None,
        name: "index bloat",
        meaning: "What indexes would lose in a rebuild",
        is_waste: true,
        bytes: index_bloat,
    },
];

fn index_bloat(relation: &RelationReport) -> Option<u64> {
    let rebuilt_bytes: u64 = (relation.rebuilt_bytes).filter(|_| relation.causes.is_none())?;
    Some(relation.size_bytes.saturating_sub(rebuilt_bytes))
}

/// The causes that `relations` spend anything on, with how much.
pub fn split<'a>(
    relations: impl IntoIterator<Item = &'a RelationReport> + Clone,
) -> Vec<(Cause, u64)> {
    let sum = |cause: Cause| {
        (relations.clone().into_iter())
            .filter_map(cause.bytes)
            .sum()
    };
    let parts = CAUSES.into_iter().map(|cause: Cause| (cause, sum(cause)));
    parts.filter(|&(_, bytes)| bytes > 0).collect()
}

/// What most of the waste in `relations` is.
pub fn main_waste(relations: &[RelationReport]) -> Option<&'static str> {
    let waste = (split(relations).into_iter()).filter(|(cause, _)| cause.is_waste);
    let (cause, _): (Cause, u64) = waste.max_by_key(|&(_, bytes)| bytes)?;
    Some(cause.name)
}
