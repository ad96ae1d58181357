//! Reading the pending list beside a writer.
//!
//! The writer frees the list's pages from the front, and reuses them at once: a long transaction could
//! not otherwise recycle them. So a reader locks each page before it unlocks the one that led there,
//! starting with the metapage, and the writer cannot overtake it. Appending waits only for a reader
//! that is on the first or last step.

use access_common::{Error, IndexTuple, RelationFile, Walk};
use storage_page::{BlockNumber, Page, PageError};
use storage_readstream::{Pin, ResourceOwner, SharedGuard};

use crate::page::{METAPAGE, Metadata, Special, Structure, link};

/// Shows `visit` every tuple that is in the list now, and perhaps some later ones.
pub(crate) fn visit_tuples(
    file: &RelationFile,
    owner: &ResourceOwner,
    mut visit: impl FnMut(IndexTuple<'_>) -> Result<(), PageError>,
) -> Result<(), Error> {
    let mut walk: Walk<'_> = Walk::new(file, owner);
    let mut even: Pin<'_> = file.pin(owner, METAPAGE)?;
    let mut even_page: SharedGuard<'_> = even.lock_shared();
    let metadata: Metadata =
        Metadata::of(&even_page).map_err(|page_error| even.damage(page_error))?;

    // A busy writer could keep the end out of reach, and what it adds is too new to be wanted.
    let last: Option<BlockNumber> = link(metadata.tail).filter(|_| !file.is_settled());
    let mut read = |pin: &Pin<'_>, page: &Page| {
        let right: Option<BlockNumber> =
            visit_page(page, &mut visit).map_err(|page_error| pin.damage(page_error))?;
        Ok::<_, Error>(right.filter(|_| Some(pin.block()) != last))
    };

    // A guard borrows its pin, so two pairs of variables take turns.
    let mut next: Option<BlockNumber> = link(metadata.head);
    while let Some(block) = next {
        let odd: Pin<'_> = walk.step(block)?;
        let odd_page: SharedGuard<'_> = odd.lock_shared();
        drop(even_page);
        drop(even);
        let Some(block) = read(&odd, &odd_page)? else {
            break;
        };
        even = walk.step(block)?;
        even_page = even.lock_shared();
        drop(odd_page);
        drop(odd);
        next = read(&even, &even_page)?;
    }
    Ok(())
}

fn visit_page(
    page: &Page,
    mut visit: impl FnMut(IndexTuple<'_>) -> Result<(), PageError>,
) -> Result<Option<BlockNumber>, PageError> {
    let special: Special = Special::of(page, Structure::PendingList)?;
    (0..page.line_pointers().len()).try_for_each(|index| visit(IndexTuple::at(page, index)?))?;
    Ok(special.right())
}
