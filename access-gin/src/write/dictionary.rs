//! Numbering distinct keys in the order of their arrival. A key gets a number of its own in each *zone*
//! of the table, which is 16 GB: within one, 32 bits are enough for a row.
//!
//! The hash table is our own because a lookup must be announced ahead, so that many can wait for main
//! memory at once.

use storage_page::prefetch;

use super::items::Items;
use super::key::{Category, Key, KeyTypes, Refusal};

const SLOTS_MIN: usize = 64;

const KEY_HEADER_BYTES: usize = 6;

/// What a lookup needs beside a key's element, and for an integer instead of it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Probe {
    /// The integer, or else a hash.
    fingerprint: u64,
    /// From the top: the zone, the column and the category.
    tag: u32,
    /// The integer's length, or 0.
    integer_bytes: u8,
}

impl Probe {
    #[inline]
    pub fn new(key: Key<'_>, zone: u16, types: &KeyTypes) -> Result<Self, Refusal> {
        let (fingerprint, integer_bytes): (u64, u8) = match types.as_integer(key) {
            Some(integer) => (integer, key.datum.len() as u8),
            None => (types.hash(key)?.into(), 0),
        };
        Ok(Self {
            fingerprint,
            tag: u32::from(zone) << 16 | u32::from(key.column) << 2 | key.category as u32,
            integer_bytes,
        })
    }

    #[inline]
    pub fn needs_element(self) -> bool {
        self.integer_bytes == 0
    }
}

#[derive(Clone, Copy, Debug)]
struct Slot {
    fingerprint: u64,
    number: u32,
    tag: u32,
}

impl Slot {
    /// No table has so many zones that a key has this tag.
    const EMPTY: Self = Self {
        fingerprint: 0,
        number: 0,
        tag: u32::MAX,
    };
}

#[derive(Debug)]
pub(super) struct Dictionary {
    /// A power of two of them, at most half in use. A key is in the first free one from its hash on.
    slots: Vec<Slot>,
    /// By number, in the form that [`take_key`] reads.
    keys: Items,
}

impl Dictionary {
    pub fn new() -> Self {
        Self {
            slots: vec![Slot::EMPTY; SLOTS_MIN],
            keys: Items::default(),
        }
    }

    /// The memory that its keys need.
    pub fn size_bytes(&self) -> usize {
        self.keys.bytes().len() + self.keys.count() * (size_of::<usize>() + 3 * size_of::<Slot>())
    }

    pub fn stored_key(&self, number: usize) -> &[u8] {
        self.keys.get(number)
    }

    /// Says that `probe` will soon be looked up.
    #[inline]
    pub fn announce(&self, probe: Probe) {
        prefetch(&self.slots[self.home(probe.fingerprint, probe.tag)]);
    }

    /// The number of a key, if it has one.
    #[inline]
    pub fn find(&self, probe: Probe, datum: &[u8], types: &KeyTypes) -> Option<usize> {
        let mut index: usize = self.home(probe.fingerprint, probe.tag);
        loop {
            let slot: Slot = self.slots[index];
            let stored = || take_key(self.keys.get(slot.number as usize)).0;
            if (slot.fingerprint, slot.tag) == (probe.fingerprint, probe.tag)
                && (!probe.needs_element()
                    || types.order(stored(), key_of(probe.tag, datum)).is_eq())
            {
                return Some(slot.number as usize);
            }
            if slot.tag == Slot::EMPTY.tag {
                return None;
            }
            index = (index + 1) & (self.slots.len() - 1);
        }
    }

    /// Numbers a key that is new.
    #[inline(never)]
    pub fn insert(&mut self, probe: Probe, datum: &[u8]) -> usize {
        let number: usize = self.keys.count();
        if 2 * number == self.slots.len() {
            let old: Vec<Slot> = std::mem::replace(&mut self.slots, vec![Slot::EMPTY; 4 * number]);
            (old.into_iter().filter(|slot| slot.tag != Slot::EMPTY.tag))
                .for_each(|slot| self.place(slot));
        }
        let integer: [u8; 8] = probe.fingerprint.to_le_bytes();
        let datum: &[u8] = match probe.needs_element() {
            true => datum,
            false => &integer[..probe.integer_bytes.into()],
        };
        self.keys.push_with(|out: &mut Vec<u8>| {
            out.extend(probe.tag.to_le_bytes());
            out.extend((datum.len() as u16).to_le_bytes());
            out.extend_from_slice(datum);
        });
        self.place(Slot {
            fingerprint: probe.fingerprint,
            number: number as u32,
            tag: probe.tag,
        });
        number
    }

    pub fn clear(&mut self) {
        self.slots.fill(Slot::EMPTY);
        self.keys.clear();
    }

    fn place(&mut self, slot: Slot) {
        let mut index: usize = self.home(slot.fingerprint, slot.tag);
        while self.slots[index].tag != Slot::EMPTY.tag {
            index = (index + 1) & (self.slots.len() - 1);
        }
        self.slots[index] = slot;
    }

    /// The top bits of a product with the golden ratio, which spreads neighbouring numbers evenly.
    #[inline]
    fn home(&self, fingerprint: u64, tag: u32) -> usize {
        let hash: u64 = (fingerprint ^ u64::from(tag) << 32).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        (hash >> (u64::BITS - self.slots.len().trailing_zeros())) as usize
    }
}

#[inline]
fn key_of(tag: u32, datum: &[u8]) -> Key<'_> {
    Key {
        column: tag as u16 >> 2,
        category: Category::ALL[tag as usize & 3],
        datum,
    }
}

/// The stored key that `bytes` start with, its zone, and what follows it.
#[inline]
pub(super) fn take_key(bytes: &[u8]) -> (Key<'_>, u16, &[u8]) {
    let (header, rest) = bytes.split_at(KEY_HEADER_BYTES);
    let tag: u32 = u32::from_le_bytes([header[0], header[1], header[2], header[3]]);
    let (datum, rest) = rest.split_at(u16::from_le_bytes([header[4], header[5]]).into());
    (key_of(tag, datum), (tag >> 16) as u16, rest)
}
