//! A whole access method from outside the workspace: an append-only list of numbers, with logged pages, recovery
//! and a streamed scan.
//!
//! ```sh
//! cargo run -p access-common --example outside_method
//! ```

use access_common::write::{FileNumber, Store, StoreSettings, Writer};
use access_common::{
    BlockNumber, BufferPool, Error, Fork, ItemNumber, PageError, PoolSettings, ReadOptions,
    RelationFile, ResourceOwner,
};

const LIST: FileNumber = FileNumber(1);

/// What each page has in its special space, by which a stray page is known.
const PAGE_MARK: u64 = u64::from_le_bytes(*b"numbers!");

/// Adds a number. The store logs what differs between the draft and the page, so there is no record to design.
fn append(writer: &Writer<'_>, list: &RelationFile, number: u64) -> Result<(), Error> {
    let last = list.block_count().checked_sub(1).map(BlockNumber);
    let last = last.map(|block| writer.edit(list.file(), block));
    let mut draft = match last.transpose()? {
        Some(draft) if draft.has_room_for(size_of::<u64>()) => draft,
        _ => {
            let mut draft = writer.append(list.file())?;
            draft.format(PAGE_MARK);
            draft
        }
    };
    (draft.push_item(&number.to_le_bytes())).map_err(|cause| draft.damage(cause))?;
    Ok(writer.apply([draft])?)
}

/// Returns once everything so far would survive a crash.
fn commit(writer: &Writer<'_>, list: &RelationFile) -> Result<(), Error> {
    Ok(writer.apply_durably(writer.edit(list.file(), BlockNumber(0))?)?)
}

/// Adds the numbers up. The pages come through a read stream, and a bad one is an error that names it.
fn sum(owner: &ResourceOwner, list: &RelationFile) -> Result<u64, Error> {
    let mut sum = 0;
    list.visit_pages(owner, list.blocks_from(0), |_, page| {
        if page.special::<u64>()? != PAGE_MARK {
            return Err(PageError::Content("it is not a page of numbers").into());
        }
        for (index, &pointer) in page.line_pointers().iter().enumerate() {
            let bytes = page
                .item_at(ItemNumber::from_index(index), pointer)?
                .try_into();
            sum += u64::from_le_bytes(bytes.map_err(|_| PageError::Content("a number is cut"))?);
        }
        Ok(())
    })?;
    Ok(sum)
}

fn pool() -> Result<BufferPool, Box<dyn std::error::Error>> {
    let mut settings = PoolSettings::default();
    settings.storage.writable = true;
    Ok(BufferPool::new(settings)?)
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    {
        let store = Store::create(folder.path(), pool()?, StoreSettings::default())?;
        let writer = store.writer();
        let list = RelationFile::create(&writer, LIST)?;
        (1..=100_000).try_for_each(|number| append(&writer, &list, number))?;
        commit(&writer, &list)?;
        // To drop a store without closing it is to crash: the numbers are only in the log.
    }

    let store = Store::open(folder.path(), pool()?, StoreSettings::default())?;
    let file = store.file(LIST, Fork::Main);
    let list = RelationFile::measure(store.pool(), file, ReadOptions::default())?;
    let sum = sum(&ResourceOwner::new(store.pool(), "sum"), &list)?;
    println!("recovered {} pages, whose sum is {sum}", list.block_count());
    assert_eq!(sum, 100_000 * 100_001 / 2);
    Ok(store.close()?)
}

#[test]
fn it_runs() -> Result<(), Box<dyn std::error::Error>> {
    main()
}
