//! JSON and CSV: one record for each table, TOAST table, index and orphan file.

use inspect::{Advice, RelationReport};

use super::causes::{CAUSES, Cause};
use super::{Entry, Survey};
use crate::output::{Cell, Listing};

const COLUMNS: [&str; 10] = [
    "database",
    "relation",
    "kind",
    "table",
    "size_bytes",
    "rebuilt_bytes",
    "reclaimable_bytes",
    "advice",
    "access_method",
    "spare_bytes",
];

/// These follow the causes.
const LAST_COLUMNS: [&str; 9] = [
    "advised_bytes",
    "rewrite_bytes",
    "held_bytes",
    "error_percent",
    "pending_bytes",
    "xid_age",
    "multixact_age",
    "age_holder",
    "path",
];

pub fn listing(survey: &Survey) -> Listing {
    let causes = CAUSES.iter().filter_map(|cause: &Cause| cause.column);
    let rows = survey.listed().iter().flat_map(|entry: &Entry| {
        (entry.table.relations.iter()).map(|one: &RelationReport| record(&entry.database, one))
    });
    let columns: Vec<_> = COLUMNS
        .into_iter()
        .chain(causes)
        .chain(LAST_COLUMNS)
        .collect();
    let orphans = survey.orphans.iter().map(|(database, file)| {
        let cell = |&column: &&str| match column {
            "database" => database.clone().into(),
            "kind" => "orphan".to_owned().into(),
            "size_bytes" | "reclaimable_bytes" => file.size_bytes.into(),
            "rebuilt_bytes" => 0_u64.into(),
            "path" => file.path.display().to_string().into(),
            _ => None::<u64>.into(),
        };
        columns.iter().map(cell).collect()
    });
    Listing {
        rows: rows.chain(orphans).collect(),
        columns,
        consistent: survey.caveat.is_none(),
        is_report: false,
    }
}

fn record(database: &str, relation: &RelationReport) -> Vec<Cell> {
    let advice: Option<&Advice> = relation.advice.as_ref();
    let cells: [Cell; COLUMNS.len()] = [
        database.to_owned().into(),
        relation.name.clone().into(),
        relation.kind.to_string().into(),
        relation.table.clone().into(),
        relation.size_bytes.into(),
        relation.rebuilt_bytes.into(),
        relation.reclaimable_bytes().into(),
        advice.map(|advice: &Advice| advice.command.clone()).into(),
        (relation.access_method.as_ref().map(ToString::to_string)).into(),
        advice.map(|advice: &Advice| advice.spare_bytes).into(),
    ];
    let causes = (CAUSES.iter())
        .filter(|cause: &&Cause| cause.column.is_some())
        .map(|cause: &Cause| (cause.bytes)(relation).into());
    let last: [Cell; LAST_COLUMNS.len()] = [
        relation.advised_bytes().into(),
        relation.rewrite_bytes().into(),
        relation.held_bytes.into(),
        relation.error_percent.map(u32::from).into(),
        relation.pending_bytes.into(),
        relation.ages.map(|ages| ages.transactions).into(),
        relation.ages.map(|ages| ages.multixacts).into(),
        relation.age_holder.as_ref().map(ToString::to_string).into(),
        None::<String>.into(),
    ];
    cells.into_iter().chain(causes).chain(last).collect()
}
