//! The ranking. Each table is a `tbody`: its own row, and one that opens to show its members.

use std::cmp::Reverse;

use inspect::RelationReport;
use maud::{Markup, html};

use super::{charts, text};
use crate::output::counted;
use crate::report::causes::{self, Cause};
use crate::report::{Entry, Sizes, Survey, details_of, human};

/// Members and maps take kilobytes for each table. So they are given for this many from the top of
/// the ranking, and for this many of the largest.
const DETAILED_MAX: usize = 250;

/// In the order of a row's `data-keys`.
const FIGURES: [&str; 4] = ["Size", "Rebuilt", "Reclaimable", "Share"];

pub fn render(survey: &Survey) -> Markup {
    let listed: &[Entry] = survey.listed();
    let unlisted: &[Entry] = &survey.entries[listed.len()..];
    let mut is_detailed: Vec<bool> = (0..listed.len())
        .map(|rank: usize| rank < DETAILED_MAX)
        .collect();
    let mut by_size: Vec<usize> = (0..listed.len()).collect();
    by_size.sort_by_cached_key(|&rank: &usize| Reverse(listed[rank].sizes().size_bytes));
    for &rank in by_size.iter().take(DETAILED_MAX) {
        is_detailed[rank] = true;
    }
    html! {
        section {
            div.heading {
                h2 { "Tables, with their indexes, TOAST and partitions" }
                input #filter .scripted type="search" placeholder="Filter by name" aria-label="Filter by name";
            }
            table #ranking {
                thead {
                    tr {
                        th scope="col" { button type="button" data-key="name" { "Table" } }
                        th.causes scope="col" { "Where its space goes" }
                        @for (key, heading) in FIGURES.iter().enumerate() {
                            th scope="col" aria-sort=[(*heading == "Reclaimable").then_some("descending")] {
                                button type="button" data-key=(key) { (heading) }
                            }
                        }
                    }
                }
                @for (entry, is_detailed) in listed.iter().zip(is_detailed) {
                    (table(survey, entry, is_detailed))
                }
                tfoot {
                    @if !unlisted.is_empty() {
                        (sum(&counted(unlisted.len(), "more table"), Sizes::total(unlisted)))
                    }
                    (sum("Total", Sizes::total(&survey.entries)))
                }
            }
            p.pager.scripted {
                span #shown role="status" {}
                button #more type="button" { "Show more" }
                label { input #catalogs type="checkbox"; " List all catalogs, which the total includes" }
            }
            @if listed.len() > DETAILED_MAX {
                p.note {
                    "The first " (DETAILED_MAX) " tables and the " (DETAILED_MAX) " largest open to show their "
                    "members. For another, name it: " code { "tools report TABLE" } "."
                }
            }
        }
    }
}

fn table(survey: &Survey, entry: &Entry, is_detailed: bool) -> Markup {
    let sizes: Sizes = entry.sizes();
    let parts: Vec<(Cause, u64)> = causes::split(&entry.table.relations);
    let keys: String = format!(
        "{} {} {} {:.2}",
        sizes.size_bytes,
        sizes.rebuilt_bytes,
        sizes.reclaimable_bytes(),
        sizes.reclaimable_percent(),
    );
    let name: Markup = html! {
        (text(&entry.table.name))
        @if survey.request.has_several_databases { " " small { "in " (text(&entry.database)) } }
        @if entry.unpredicted_count() > 0 && entry.prediction().is_some() {
            " " small { "partly predicted" }
        }
        @if entry.has_estimate() { " " small { "partly estimated" } }
    };
    html! {
        tbody data-keys=(keys) .advised[entry.has_advice()] .quiet[entry.is_quiet_catalog()] {
            tr {
                th scope="row" { @if is_detailed { details { summary { (name) } } } @else { (name) } }
                td.causes { (charts::bar(&parts, is_detailed)) }
                (figures(sizes.size_bytes, entry.prediction()))
            }
            @if is_detailed {
                tr.members { td colspan="6" { (members(&entry.table.relations, &parts)) } }
            }
        }
    }
}

fn sum(name: &str, sizes: Sizes) -> Markup {
    html! { tr { th scope="row" { (name) } td.causes {} (figures(sizes.size_bytes, Some(sizes))) } }
}

/// The cells under [`FIGURES`].
fn figures(size_bytes: u64, prediction: Option<Sizes>) -> Markup {
    html! {
        td { (human(size_bytes)) }
        @if let Some(sizes) = prediction {
            @let (amount, share): (String, String) = sizes.change();
            td { (human(sizes.rebuilt_bytes)) }
            td.gain { (amount) }
            td { (share) }
        } @else {
            td {} td { small { "not predicted" } } td {}
        }
    }
}

fn members(relations: &[RelationReport], parts: &[(Cause, u64)]) -> Markup {
    let mut mapped = (relations.iter())
        .filter(|relation: &&RelationReport| !relation.map.is_empty())
        .peekable();
    html! {
        table {
            @for relation in relations {
                tr {
                    th scope="row" { (text(&relation.name)) " " small { (text(&details_of(relation))) } }
                    td.causes { (charts::bar(&causes::split([relation]), false)) }
                    (figures(relation.size_bytes, Sizes::predicted(relation)))
                }
            }
        }
        @if !parts.is_empty() { (charts::legend(parts)) }
        @if mapped.peek().is_some() {
            div.maps { @for relation in mapped { (charts::map(relation, None)) } }
        }
    }
}
