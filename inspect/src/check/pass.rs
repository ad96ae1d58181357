//! Reading an index from end to end.

use access_common::check::{Code, ForkFindings, IndexChecker, Placement, Targets};
use access_common::{Merge, RelationFile, VisitError, inspect};
use storage_page::{BlockNumber, BlockRange, Page};
use storage_readstream::ResourceOwner;

use super::entries::{Against, NumberSet, Repeats, Strays};
use super::files::fold;

/// GiST has its root there instead.
const METAPAGE: BlockNumber = BlockNumber(0);

/// One reading of an index.
pub(super) struct Pass<'a> {
    pub file: &'a RelationFile,
    pub checker: &'a dyn IndexChecker,
    pub against: Option<Against<'a>>,
    pub is_unique: bool,
    /// If it is to check links: the pages that they lead to, and those that are all zeros.
    pub links: Option<(NumberSet, NumberSet)>,
    /// The pages that count, if not all do.
    pub reachable: Option<&'a NumberSet>,
}

#[derive(Default)]
pub(super) struct Found {
    pub pages: ForkFindings,
    pub links: ForkFindings,
    pub strays: Strays,
    pub repeats: Repeats,
}

impl Merge for Found {
    fn merge(&mut self, later: Self) {
        self.pages.merge(later.pages);
        self.links.merge(later.links);
        self.strays.merge(later.strays);
        self.repeats.merge(later.repeats);
    }
}

impl Pass<'_> {
    pub fn run(&self, memory_bytes: usize) -> Found {
        let mut found: Found = Found::default();
        let mut blocks: BlockRange = self.file.blocks_from(0);
        while !blocks.is_empty() {
            let plan = (self.links.as_ref())
                .and_then(|_| self.checker.placement(blocks.start, memory_bytes));
            let part = plan.as_ref().map_or(blocks.clone(), |plan| plan.blocks());
            blocks.start = part.end;
            found.merge(fold(self.file, part, |owner, range| {
                self.read(plan.as_deref(), owner, range)
            }));
        }
        if let Some((linked, zeroed)) = &self.links {
            let is_needed =
                |block: BlockNumber| block == METAPAGE || linked.contains(block.0 as usize);
            for block in self
                .file
                .blocks_from(0)
                .filter(|&block| zeroed.contains(block.0 as usize) && is_needed(block))
            {
                found.links.add(
                    (Code::LostPage, "a page in use that is all zeros"),
                    block,
                    || "the page is all zeros, but the index needs it".to_owned(),
                );
            }
            if self.file.block_count() == 0 {
                found
                    .links
                    .add((Code::LostPage, "an empty file"), METAPAGE, || {
                        "the file is empty, but an index has at least one page".to_owned()
                    });
            }
        }
        found
    }

    fn read(
        &self,
        plan: Option<&dyn Placement>,
        owner: &ResourceOwner,
        blocks: BlockRange,
    ) -> Found {
        let mut found: Found = Found::default();
        let mut targets: Targets = Targets::default();
        found.pages = self
            .file
            .check_pages(owner, blocks, |block: BlockNumber, page: &Page| {
                check_page(self.checker, block, page, &mut targets)?;
                if self
                    .reachable
                    .as_ref()
                    .is_some_and(|pages| !pages.contains(block.0 as usize))
                {
                    return Ok(());
                }
                if let Some((linked, zeroed)) = &self.links {
                    if page.is_new() {
                        zeroed.insert(block.0 as usize);
                        return Ok(());
                    }
                    let is_within = |link: &&BlockNumber| link.0 < self.file.block_count();
                    for &link in targets.links.iter().filter(is_within) {
                        linked.insert(link.0 as usize);
                    }
                    if let Some(link) = targets.links.iter().find(|link| !is_within(link)) {
                        found.links.add(
                            (Code::LostPage, "a page with links past the end of the file"),
                            block,
                            || format!("it has a link to block {link}, past the end of the file"),
                        );
                    }
                }
                if let Some(against) = self.against {
                    found.strays.look_up(against, block, &targets.entries);
                    if self.is_unique {
                        found.repeats.look_up(against.summary, block, &targets);
                    }
                }
                plan.map_or(Ok(()), |plan| plan.check(owner, block, page))
            });
        found
    }
}

/// Checks a page by itself, and replaces `out` with what it leads to.
pub(super) fn check_page(
    checker: &dyn IndexChecker,
    block: BlockNumber,
    page: &Page,
    out: &mut Targets,
) -> Result<(), VisitError> {
    out.clear();
    match page.is_new() {
        true => Ok(()),
        false => checker.check_page(block, page, out),
    }
}

/// The pages that links lead to from the metapage. This reads one at a time, and is needed only after a
/// crash or damage.
pub(super) fn reachable_pages(file: &RelationFile, checker: &dyn IndexChecker) -> NumberSet {
    let reached: NumberSet = NumberSet::new(file.block_count() as usize);
    let owner: ResourceOwner = ResourceOwner::with_budget(file.pool(), "reachable pages", 0);
    let mut targets: Targets = Targets::default();
    let mut to_visit: Vec<BlockNumber> = vec![METAPAGE];
    while let Some(block) = to_visit.pop() {
        let mut check = |pin| {
            inspect(&pin, |page: &Page| {
                check_page(checker, block, page, &mut targets)
            })
        };
        if block.0 < file.block_count()
            && reached.insert(block.0 as usize)
            && file.pin(&owner, block).and_then(&mut check).is_ok()
        {
            to_visit.append(&mut targets.links);
        }
    }
    reached
}
