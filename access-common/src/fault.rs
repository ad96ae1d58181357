//! How a fault found on a page gets its file and block, and so becomes an [`Error`].

use storage_bufmgr::Draft;
use storage_page::{Page, PageFault};
use storage_readstream::Pin;

use crate::Error;
use types::MalformedValue;

/// What code that looks at one page can fail with. It need not know where the page came from.
#[derive(Debug)]
pub enum Fault {
    /// The page itself is wrong.
    Page(PageFault),
    /// Something else that the page led to.
    Elsewhere(Box<Error>),
}

impl Fault {
    /// The error, given how to place a fault of the page.
    #[cold]
    pub fn placed(self, place: impl FnOnce(PageFault) -> storage_readstream::Error) -> Error {
        match self {
            Self::Page(fault) => place(fault).into(),
            Self::Elsewhere(error) => *error,
        }
    }
}

impl From<PageFault> for Fault {
    #[inline]
    fn from(fault: PageFault) -> Self {
        Self::Page(fault)
    }
}

impl From<MalformedValue> for Fault {
    #[cold]
    fn from(error: MalformedValue) -> Self {
        Self::Page(error.into())
    }
}

impl From<Error> for Fault {
    #[cold]
    fn from(error: Error) -> Self {
        Self::Elsewhere(Box::new(error))
    }
}

/// Runs `look` on a pinned page under a shared lock.
#[inline]
pub fn inspect<T>(pin: &Pin<'_>, look: impl FnOnce(&Page) -> Result<T, Fault>) -> Result<T, Error> {
    look(&pin.lock_shared()).map_err(|fault: Fault| fault.placed(|fault| pin.damage(fault)))
}

/// Runs `change` on a draft.
#[inline]
pub fn revise<T>(
    draft: &mut Draft<'_>,
    change: impl FnOnce(&mut Page) -> Result<T, Fault>,
) -> Result<T, Error> {
    change(draft).map_err(|fault: Fault| fault.placed(|fault| draft.damage(fault)))
}
