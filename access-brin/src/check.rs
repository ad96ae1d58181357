//! Checking a BRIN index's pages, and holding its summaries against rows. Their layout is in `access/brin_tuple.h`.

use std::sync::Arc;

use access_common::check::{
    CheckedKey, Coverage, IndexChecker, Summaries, Summary, Targets, check_line_pointers,
};
use access_common::value::{Layout, Type};
use access_common::write::IndexValues;
use access_common::{
    BlockNumber, BlockRange, Error, Fields, Page, PageError, RelationFile, ResourceOwner, TupleId,
    VisitError, inspect,
};

use crate::page::{
    DATA_OFFSET, HAS_NULLS, IS_EMPTY, IS_PLACEHOLDER, Metadata, PageKind, RANGES_PER_PAGE,
    places_on,
};

const MALFORMED: PageError = PageError::Content("a summary is malformed");

/// What a built-in operator class keeps of a column.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Class {
    /// The least and the greatest value.
    Minmax,
    /// Bytes: four words (a type, and the counts of stretches, of single values and of both at most), and those values.
    MinmaxMulti,
    /// A value that contains all, and two flags.
    Inclusion,
    /// Bytes.
    Bloom,
}

impl Class {
    fn of(key: &CheckedKey) -> Option<Self> {
        let all = [
            ("_minmax_ops", Self::Minmax),
            ("_minmax_multi_ops", Self::MinmaxMulti),
            ("_inclusion_ops", Self::Inclusion),
            ("_bloom_ops", Self::Bloom),
        ];
        let name = key.class.as_ref()?;
        all.into_iter()
            .find(|(ending, _)| name.ends_with(ending))
            .map(|(_, class)| class)
    }
}

pub(crate) struct BrinCheck<'a>(pub &'a [CheckedKey]);

impl IndexChecker for BrinCheck<'_> {
    fn check_page(
        &self,
        block: BlockNumber,
        page: &Page,
        out: &mut Targets,
    ) -> Result<(), VisitError> {
        match PageKind::of(page)? {
            _ if block == BlockNumber(0) => out.links.push(Metadata::of(page)?.last_map_block),
            PageKind::Meta => return Err(PageError::Content("it is a second metapage").into()),
            PageKind::RangeMap => out
                .links
                .extend(places_on(page).flatten().map(|place| place.block)),
            PageKind::Summaries => check_line_pointers(page)?,
        }
        Ok(())
    }

    fn coverage(&self) -> Coverage {
        let has_bounds = |key| matches!(Class::of(key), Some(Class::Minmax | Class::MinmaxMulti));
        match self
            .0
            .iter()
            .all(|key| has_bounds(key) && key.order.is_some() && key.is_known)
        {
            true => Coverage::Full,
            false => Coverage::UnknownKeys,
        }
    }
}

pub(crate) struct BrinSummaries {
    file: RelationFile,
    keys: Arc<[CheckedKey]>,
    metadata: Metadata,
}

impl BrinSummaries {
    pub fn open(file: &RelationFile, keys: Arc<[CheckedKey]>) -> Option<Self> {
        Some(Self {
            metadata: Metadata::read(file).ok()?,
            file: file.clone(),
            keys,
        })
    }

    /// `None` for a placeholder.
    fn parse(
        &self,
        page: &Page,
        place: TupleId,
        blocks: BlockRange,
    ) -> Result<Option<Summary>, PageError> {
        const MISLED: PageError =
            PageError::Content("the range map leads to it for a summary that it does not have");
        let pointer = page
            .line_pointers()
            .get(place.item.index())
            .filter(|it| it.length() > 0);
        let pointer = pointer
            .filter(|_| PageKind::of(page) == Ok(PageKind::Summaries))
            .ok_or(MISLED)?;
        let tuple = page.item_at(place.item, *pointer)?;
        let (&[first @ .., info], bitmap) = tuple.split_first_chunk::<5>().ok_or(MALFORMED)?;
        if u32::from_le_bytes(first) != blocks.start.0 {
            return Err(MISLED);
        }
        let is_set = |bit: usize| {
            info & HAS_NULLS != 0
                && bitmap
                    .get(bit / 8)
                    .is_some_and(|byte| byte >> (bit % 8) & 1 != 0)
        };
        // Past a column of an unknown class, nothing says where the next starts.
        let mut fields = Some(Fields::new(
            tuple
                .get(usize::from(info & DATA_OFFSET)..)
                .ok_or(MALFORMED)?,
            None,
        ));
        let mut columns = Vec::new();
        for (column, key) in self.keys.iter().enumerate() {
            columns.push(match is_set(column) {
                _ if info & IS_EMPTY != 0 => (false, Some(Vec::new())),
                true => (true, Some(Vec::new())),
                false => {
                    fields = fields.filter(|_| Class::of(key).is_some());
                    let stretches = fields
                        .as_mut()
                        .map(|fields| take_stretches(key, fields))
                        .transpose()?;
                    (is_set(self.keys.len() + column), stretches.flatten())
                }
            });
        }
        Ok((info & IS_PLACEHOLDER == 0).then_some(Summary {
            blocks,
            place: place.block,
            columns,
        }))
    }
}

/// Takes one column's values, and returns the stretches that they stand for if they do.
fn take_stretches(
    key: &CheckedKey,
    fields: &mut Fields<'_>,
) -> Result<Option<Vec<[Vec<u8>; 2]>>, PageError> {
    let take = |fields: &mut Fields<'_>, layout| {
        Ok::<_, PageError>(
            fields
                .next_datum(layout, &mut Vec::new())?
                .ok_or(MALFORMED)?
                .to_vec(),
        )
    };
    let layout = key.column.layout;
    match Class::of(key) {
        Some(Class::Minmax) => Ok(Some(vec![[take(fields, layout)?, take(fields, layout)?]])),
        Some(Class::MinmaxMulti) => {
            let bytes = take(fields, Type::Bytea.layout())?;
            let (header, values) = bytes.split_first_chunk::<16>().ok_or(MALFORMED)?;
            let [stretches, singles] =
                [1, 2].map(|word| u32::from_le_bytes(header.as_chunks().0[word]));
            let mut values = Fields::new(values, None);
            let packed = Layout {
                alignment: 1,
                ..layout
            };
            let mut all = Vec::new();
            for position in 0..stretches.saturating_add(singles) {
                let least = take(&mut values, packed)?;
                all.push([
                    least.clone(),
                    if position < stretches {
                        take(&mut values, packed)?
                    } else {
                        least
                    },
                ]);
            }
            Ok(Some(all))
        }
        Some(Class::Inclusion) => [layout, Type::Bool.layout(), Type::Bool.layout()]
            .into_iter()
            .try_fold(None, |_, it| take(fields, it).map(|_| None)),
        _ => take(fields, Type::Bytea.layout()).map(|_| None),
    }
}

impl Summaries for BrinSummaries {
    fn read(&self, owner: &ResourceOwner, blocks: BlockRange) -> Result<Vec<Summary>, Error> {
        let (
            Metadata {
                range_blocks,
                last_map_block,
            },
            mut all,
        ) = (self.metadata, Vec::new());
        for range in blocks.start.0 / range_blocks..blocks.end.0.div_ceil(range_blocks) {
            let map_block = BlockNumber(1 + range / RANGES_PER_PAGE);
            if map_block > last_map_block {
                break;
            }
            let place = inspect(
                &self.file.pin(owner, map_block)?,
                |page| match PageKind::of(page)? {
                    PageKind::RangeMap => Ok(places_on(page)
                        .nth((range % RANGES_PER_PAGE) as usize)
                        .flatten()),
                    _ => Err(PageError::Content("it should be a page of the range map").into()),
                },
            )?;
            if let Some(place) = place {
                let blocks = BlockRange::new(
                    range * range_blocks,
                    (range * range_blocks).saturating_add(range_blocks),
                );
                all.extend(inspect(&self.file.pin(owner, place.block)?, |page| {
                    Ok(self.parse(page, place, blocks)?)
                })?);
            }
        }
        Ok(all)
    }

    fn covers(&self, summary: &Summary, values: &IndexValues<'_>) -> bool {
        (self.keys.iter().zip(&summary.columns).zip(values)).all(
            |((key, (has_nulls, stretches)), &value)| {
                let may_precede = |left, right| {
                    !matches!(
                        key.compare(left, right),
                        Ok(Some(std::cmp::Ordering::Greater))
                    )
                };
                match (value, stretches) {
                    _ if !key.is_known => true,
                    (None, _) => *has_nulls,
                    (_, None) => true,
                    (_, Some(all)) => all.iter().any(|[least, greatest]| {
                        may_precede(Some(least), value) && may_precede(value, Some(greatest))
                    }),
                }
            },
        )
    }
}
