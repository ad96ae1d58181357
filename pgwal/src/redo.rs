//! Applying a record to one of its pages.
//!
//! No built-in record needs the contents of one page in order to change another. So each page can be redone by
//! itself, when somebody reads it.

use storage_page::{Page, PageError};

use crate::{Block, Manager, Record};

/// What a redo routine says of a kind of record, or of a page's part in one, that it does not know.
pub const UNKNOWN_RECORD: PageError =
    PageError::Content("a WAL record of an unknown kind changes it");

type Routine = fn(&Record<'_>, &Block<'_>, &mut Page) -> Result<(), PageError>;

/// How one resource manager's records change pages.
#[derive(Clone, Copy, Debug)]
pub struct Redo {
    /// The manager.
    pub manager: Manager,
    /// Makes a record's change to one page, which is as it was just before. Nothing in the record is trusted.
    pub change: Routine,
    /// The same for what a server changes only after it has taken the page's image.
    pub complete_image: Option<Routine>,
}

impl Redo {
    /// That of a manager whose images are complete.
    pub const fn new(manager: Manager, change: Routine) -> Self {
        Self {
            manager,
            change,
            complete_image: None,
        }
    }

    /// Brings `page`, whose header is valid, to where `record` leaves it. Returns whether that took the record's
    /// data: an image does not, and nor does a page that has the change already.
    pub fn apply(
        &self,
        record: &Record<'_>,
        block: &Block<'_>,
        page: &mut Page,
    ) -> Result<bool, PageError> {
        if block.is_restored() {
            block.copy_image(page)?;
            (self.complete_image).map_or(Ok(()), |complete| complete(record, block, page))?;
        } else if block.is_initialized {
            *page = Page::zeroed();
            (self.change)(record, block, page)?;
        } else if page.log_position() >= record.end {
            return Ok(false);
        } else if page.is_new() {
            return Err(PageError::Content(
                "the WAL changes it, yet it is absent or all zeros",
            ));
        } else {
            (self.change)(record, block, page)?;
        }
        if !page.is_new() {
            page.set_log_position(record.end);
        }
        page.verify_header().map(|()| !block.is_restored())
    }
}

/// For the generic records of `access/generic_xlog.h`, which extensions such as `bloom` write: runs of bytes.
pub const GENERIC: Redo = Redo::new(Manager::GENERIC, |_, block, page| {
    let mut data = block.data();
    while !data.rest().is_empty() {
        let [offset, length] = data.packed::<[u16; 2]>()?.map(usize::from);
        (page.bytes_mut().get_mut(offset..offset + length))
            .ok_or(PageError::Content("a WAL record writes past its end"))?
            .copy_from_slice(data.take(length)?);
    }
    page.verify_header()?;
    let gap = usize::from(page.header().pd_lower)..page.header().pd_upper.into();
    page.bytes_mut()[gap].fill(0);
    Ok(())
});
