//! The columns that every table has without storing them as such.

use storage_page::TupleId;

/// A system column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SystemColumn {
    /// The transaction that inserted the tuple.
    Xmin,
    /// The transaction or multixact that deleted or locked it, or 0.
    Xmax,
    /// Its address. No key can test this.
    Ctid,
}

impl SystemColumn {
    const FIRST_POSITION: usize = 1 << 16;

    /// The number that stands for it in a [`Selection`](super::Selection), past those of all other columns.
    pub const fn position(self) -> usize {
        Self::FIRST_POSITION + self as usize
    }

    /// The one with this position.
    pub fn at(position: usize) -> Option<Self> {
        [Self::Xmin, Self::Xmax, Self::Ctid]
            .get(position.checked_sub(Self::FIRST_POSITION)?)
            .copied()
    }

    /// Its datum, given a tuple's bytes. `t_ctid` only holds the place of the tuple's own address.
    pub(super) fn stored(self, tuple: &[u8]) -> &[u8] {
        match self {
            Self::Xmin => &tuple[..4],
            Self::Xmax => &tuple[4..8],
            Self::Ctid => &tuple[12..12 + TupleId::SIZE],
        }
    }
}
