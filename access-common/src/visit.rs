//! How an error found on a page gets its file and block, and so becomes an [`Error`].

use storage_bufmgr::Draft;
use storage_page::{Page, PageError};
use storage_readstream::Pin;

use crate::Error;
use types::MalformedValue;

/// What code that looks at one page can fail with. It need not know where the page came from.
#[derive(Debug)]
pub enum VisitError {
    /// The page itself is wrong.
    Page(PageError),
    /// Something else that the page led to.
    Elsewhere(Box<Error>),
}

impl VisitError {
    /// The error, given how to place an error of the page.
    #[cold]
    pub fn placed(self, place: impl FnOnce(PageError) -> storage_readstream::Error) -> Error {
        match self {
            Self::Page(page_error) => place(page_error).into(),
            Self::Elsewhere(error) => *error,
        }
    }
}

impl From<PageError> for VisitError {
    #[inline]
    fn from(page_error: PageError) -> Self {
        Self::Page(page_error)
    }
}

impl From<MalformedValue> for VisitError {
    #[cold]
    fn from(error: MalformedValue) -> Self {
        Self::Page(error.into())
    }
}

impl From<Error> for VisitError {
    #[cold]
    fn from(error: Error) -> Self {
        Self::Elsewhere(Box::new(error))
    }
}

/// Runs `look` on a pinned page under a shared lock.
#[inline]
pub fn inspect<T>(
    pin: &Pin<'_>,
    look: impl FnOnce(&Page) -> Result<T, VisitError>,
) -> Result<T, Error> {
    look(&pin.lock_shared())
        .map_err(|page_error: VisitError| page_error.placed(|page_error| pin.damage(page_error)))
}

/// Runs `change` on a draft.
#[inline]
pub fn revise<T>(
    draft: &mut Draft<'_>,
    change: impl FnOnce(&mut Page) -> Result<T, VisitError>,
) -> Result<T, Error> {
    change(draft)
        .map_err(|page_error: VisitError| page_error.placed(|page_error| draft.damage(page_error)))
}
