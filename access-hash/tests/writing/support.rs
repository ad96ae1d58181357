//! An index on one `int4`, with rows known by their numbers.

use access_common::TidSource;
use access_common::value::Type;
use access_common::write::{DeadRows, IndexWriter};
use access_hash::{HashIndex, HashWriter};
use storage_page::TupleId;
use storage_readstream::ResourceOwner;

use crate::rig::{Outcome, Rig, context, row};

/// A row's number and its key.
pub type Row = (u32, Option<i32>);

pub fn hash_of(key: i32) -> u32 {
    let hash = Type::Int4.hash(&key.to_le_bytes());
    hash.ok().flatten().expect("integers have hashes")
}

pub fn number_of(row: TupleId) -> u32 {
    row.block.0 * 100 + u32::from(row.item.0) - 1
}

fn index(rig: &Rig) -> Outcome<HashWriter> {
    Ok(HashWriter::new(rig.main()?, Type::Int4))
}

pub fn build(rig: &Rig, expected_rows: u64, rows: impl IntoIterator<Item = Row>) -> Outcome {
    let (index, writer) = (index(rig)?, rig.store.writer());
    let mut builder = index.build(context(&writer, 3), expected_rows)?;
    for (number, key) in rows {
        let datum = key.map(i32::to_le_bytes);
        builder.add(&[datum.as_ref().map(|datum| &datum[..])], row(number))?;
    }
    Ok(builder.finish()?)
}

pub fn insert(rig: &Rig, rows: impl IntoIterator<Item = Row>) -> Outcome {
    let (index, writer) = (index(rig)?, rig.store.writer());
    for (number, key) in rows {
        let datum = key.map(i32::to_le_bytes);
        let values = [datum.as_ref().map(|datum| &datum[..])];
        index.insert(context(&writer, 3), &values, row(number))?;
    }
    Ok(())
}

/// Returns the entries removed and the pages free. With no dead rows it only cleans up.
pub fn vacuum(rig: &Rig, dead_numbers: impl IntoIterator<Item = u32>) -> Outcome<(u64, u32)> {
    let mut rows: Vec<TupleId> = dead_numbers.into_iter().map(row).collect();
    rows.sort();
    let mut dead = DeadRows::default();
    for page in rows.chunk_by(|left, right| left.block == right.block) {
        dead.push(page[0].block, page.iter().map(|row| row.item));
    }
    let (index, writer) = (index(rig)?, rig.store.writer());
    let removed = match rows.is_empty() {
        true => 0,
        false => index.bulk_delete(context(&writer, 3), &dead)?,
    };
    Ok((removed, index.clean_up(context(&writer, 3))?))
}

/// The numbers of the rows with `hash`, sorted.
pub fn lookup(index: &HashIndex, owner: &ResourceOwner, hash: u32) -> Outcome<Vec<u32>> {
    let (mut lookup, mut rows) = (index.search(owner, hash), Vec::new());
    while lookup.next_batch(&mut rows)? {}
    let mut numbers: Vec<u32> = rows.into_iter().map(number_of).collect();
    numbers.sort_unstable();
    Ok(numbers)
}
