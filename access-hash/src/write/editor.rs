//! One piece of work on the index: the metapage as it will be, and the drafts of the next step.
//!
//! After an error the editor is dropped, and with it whatever it had not applied.

use access_common::{Error, RelationFile, inspect, revise};
use storage_bufmgr::{Draft, Writer};
use storage_page::{BlockNumber, Page, PageError};
use storage_readstream::Pin;

use crate::metadata::{METAPAGE, Metadata};
use crate::page::{Role, Special};

/// A page of a chain, and how it was reached.
#[derive(Clone, Copy, Debug)]
pub(super) struct Stop {
    pub block: BlockNumber,
    pub bucket: u32,
    previous: Option<BlockNumber>,
}

impl Stop {
    /// The stop after this one, if the chain goes on to `next`.
    pub fn then(self, next: Option<BlockNumber>) -> Option<Self> {
        Some(Self {
            block: next?,
            bucket: self.bucket,
            previous: Some(self.block),
        })
    }

    /// The special space of `page`, if the page belongs here. A page links back to only one other,
    /// so this also ends a walk that would go round in a circle.
    pub fn verify(self, page: &Page) -> Result<Special, PageError> {
        let Some(previous) = self.previous else {
            return Special::in_chain(page, Role::Bucket, self.bucket);
        };
        let special: Special = Special::in_chain(page, Role::Overflow, self.bucket)?;
        if special.hasho_prevblkno != previous.0 {
            return Err(PageError::Content(
                "it does not link back to the page that leads to it",
            ));
        }
        Ok(special)
    }
}

pub(super) struct Editor<'a> {
    pub writer: &'a Writer<'a>,
    pub file: &'a RelationFile,
    /// A step that changes this must call [`Self::draft_metapage`] afterwards.
    pub metadata: Metadata,
    drafts: Vec<Draft<'a>>,
}

impl<'a> Editor<'a> {
    pub fn open(writer: &'a Writer<'a>, file: &'a RelationFile) -> Result<Self, Error> {
        let metadata: Metadata = inspect(&file.pin(writer.owner(), METAPAGE)?, |page: &Page| {
            let metadata: Metadata = Metadata::verified(page, file)?;
            metadata.verify_growth(file.block_count())?;
            Ok(metadata)
        })?;
        Ok(Self {
            writer,
            file,
            metadata,
            drafts: Vec::new(),
        })
    }

    pub fn start_of(&self, bucket: u32) -> Stop {
        Stop {
            block: self.metadata.primary_page_of(bucket),
            bucket,
            previous: None,
        }
    }

    pub fn pin(&self, block: BlockNumber) -> Result<Pin<'a>, Error> {
        self.file.pin(self.writer.owner(), block)
    }

    /// Looks at a page of a chain, as the last step left it.
    pub fn visit<T>(
        &self,
        stop: Stop,
        look: impl FnOnce(&Page) -> Result<T, PageError>,
    ) -> Result<(Special, T), Error> {
        inspect(&self.pin(stop.block)?, |page: &Page| {
            Ok((stop.verify(page)?, look(page)?))
        })
    }

    pub fn special_at(&self, stop: Stop) -> Result<Special, Error> {
        Ok(self.visit(stop, |_| Ok(()))?.0)
    }

    /// Changes a page in this step, which may have changed it before.
    pub fn change(
        &mut self,
        block: BlockNumber,
        change: impl FnOnce(&mut Page) -> Result<(), PageError>,
    ) -> Result<(), Error> {
        let position: usize = match self.position_of(block) {
            Some(position) => position,
            None => {
                self.drafts.push(self.writer.edit(self.file.file(), block)?);
                self.drafts.len() - 1
            }
        };
        revise(&mut self.drafts[position], |page| Ok(change(page)?))
    }

    pub fn change_special(
        &mut self,
        block: BlockNumber,
        change: impl FnOnce(&mut Special),
    ) -> Result<(), Error> {
        self.change(block, |page: &mut Page| {
            let mut special: Special = page.special()?;
            change(&mut special);
            page.set_special(special);
            Ok(())
        })
    }

    /// Begins a step with a page that is not needed again soon.
    pub fn draft_streamed(&mut self, pin: Pin<'a>) {
        assert!(self.drafts.is_empty(), "a step is under way");
        self.drafts.push(self.writer.edit_streamed(pin));
    }

    /// Formats a page that is free or past the end of the file, for this step to fill.
    pub fn draft_unused(&mut self, block: BlockNumber, special: Special) -> Result<(), Error> {
        let is_taken: bool = self.position_of(block).is_some()
            || block.0 < self.file.block_count()
                && inspect(&self.pin(block)?, |page| Ok(Role::of(page)?))? != Role::Unused;
        if is_taken {
            return Err((self.file).damage(block, "it is recorded as free, but is in use"));
        }
        let mut draft: Draft<'a> = self.writer.blank(self.file.file(), block)?;
        draft.format(special);
        self.drafts.push(draft);
        Ok(())
    }

    pub fn draft_metapage(&mut self) -> Result<(), Error> {
        let metadata: Metadata = self.metadata;
        self.change(METAPAGE, |page: &mut Page| {
            metadata.write(page);
            Ok(())
        })
    }

    /// Ends the step.
    pub fn apply(&mut self) -> Result<(), Error> {
        Ok(self.writer.apply(self.drafts.drain(..))?)
    }

    fn position_of(&self, block: BlockNumber) -> Option<usize> {
        self.drafts.iter().position(|draft| draft.block() == block)
    }
}
