//! The report as one page that needs no network, and no script to be read.
//!
//! `maud` escapes whatever is spliced into its templates. The style and the script are constants, and
//! the script takes nothing but numbers and text from the page, so a name is never more than text.

mod charts;
mod ranking;

use std::cmp::Reverse;
use std::path::Path;
use std::time::SystemTime;

use engine::value::{ToValue, Type};
use inspect::{Advice, RelationReport};
use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::causes::{self, Cause};
use super::{Entry, Sizes, Survey, human, locks, reclaimed_by, rewrite_note, share};
use crate::output::counted;
use crate::output::escape_controls;

const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'";

/// A longer list of commands or messages is folded after this many.
const UNFOLDED_MAX: usize = 8;

/// The maps that are shown without being asked for. The others are under their tables.
const FEATURED_MAPS: usize = 6;

pub fn render(survey: &Survey, directory: &Path) -> String {
    let title: String = match (survey.databases.first_key_value(), survey.databases.len()) {
        (Some((only, _)), 1) => escape_controls(only).into_owned(),
        (_, count) => counted(count, "database"),
    };
    let directory: String = (std::path::absolute(directory).ok().as_deref())
        .filter(|_| !engine::backup::is_in_object_store(directory))
        .unwrap_or(directory)
        .display()
        .to_string();
    let page: Markup = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                title { "Space report: " (title) }
                style { (PreEscaped(include_str!("page.css"))) (PreEscaped(include_str!("charts.css"))) }
                script { (PreEscaped(include_str!("page.js"))) }
            }
            body {
                header {
                    h1 { span { "Space report" } " " bdi { (title) } }
                    p { (text(&directory)) @if let Some(now) = now() { " · " time { (now) " UTC" } } }
                }
                main {
                    (notices(survey))
                    (summary(survey))
                    (ranking::render(survey))
                    (advice(survey))
                    (maps(survey))
                }
                footer {
                    "Made by Millrace " (env!("CARGO_PKG_VERSION")) ", which read the pages and simulated each "
                    "rebuild. Sizes are those of main forks."
                }
            }
        }
    };
    page.into_string()
}

/// Users' text, kept from hiding anything or reordering what is around it.
fn text(text: &str) -> Markup {
    html! { bdi { (escape_controls(text)) } }
}

/// The time, to the minute.
fn now() -> Option<String> {
    let (mut datum, mut spelled): (Vec<u8>, Vec<u8>) = (Vec::new(), Vec::new());
    (SystemTime::now().write_datum(&Type::TimestampTz, &mut datum)).ok()?;
    Type::TimestampTz.write_text(&datum, &mut spelled).ok()?;
    spelled.truncate("2000-01-01 00:00".len());
    String::from_utf8(spelled).ok()
}

/// A list whose end is folded away if it is long.
fn folded<T>(items: &[T], noun: &str, list: impl Fn(&[T]) -> Markup) -> Markup {
    let (first, rest): (&[T], &[T]) = items.split_at(items.len().min(UNFOLDED_MAX));
    html! {
        (list(first))
        @if !rest.is_empty() {
            details.rest { summary { (counted(rest.len(), &format!("more {noun}"))) } (list(rest)) }
        }
    }
}

fn notices(survey: &Survey) -> Markup {
    let list = |messages: &[String]| html! { ul { @for one in messages { li { (text(one)) } } } };
    let omissions = survey.omissions();
    let (alarms, age, orphans) = (
        survey.alarms(),
        survey.notable_age(),
        survey.orphan_lines(UNFOLDED_MAX - 3),
    );
    let kinds = [
        ("Close to wraparound", alarms.as_slice()),
        ("These figures are approximate", survey.caveat.as_slice()),
        ("Some of it could not be read", &survey.failures),
        ("Before you act", &survey.warnings),
        ("Wraparound", age.as_slice()),
        ("Orphan files", &orphans),
    ];
    let omitted = omissions
        .iter()
        .map(|one| (one.heading, one.relations.as_slice()));
    html! {
        @for (heading, messages) in kinds.into_iter().chain(omitted) {
            @if !messages.is_empty() {
                aside { h2 { (heading) } (folded(messages, "message", list)) }
            }
        }
    }
}

fn summary(survey: &Survey) -> Markup {
    let total: Sizes = Sizes::total(&survey.entries);
    let entries = survey.entries.iter();
    let spare_bytes: Option<u64> = survey.advice().map(|one: &Advice| one.spare_bytes).max();
    let parts: Vec<(Cause, u64)> =
        causes::split(entries.flat_map(|entry: &Entry| &entry.table.relations));
    let advised_bytes: u64 = reclaimed_by(survey.advice());
    let change: String = human(total.reclaimable_bytes().unsigned_abs());
    html! {
        section.summary {
            h2 {
                @match total.reclaimable_bytes() {
                    0 => "A rebuild would give nothing back",
                    ..0 => { "A rebuild would take " strong { (change) } " more" }
                    1.. => {
                        "A rebuild would give back " strong { (change) } ", "
                        (share(total.reclaimable_percent())) " of the space"
                    }
                }
            }
            dl.figures {
                div { dt { "Size now" } dd { (human(total.size_bytes)) } }
                div { dt { "After a rebuild" } dd { (human(total.rebuilt_bytes)) } }
                @if let Some(spare_bytes) = spare_bytes {
                    div {
                        dt { "Freed by " a href="#advice" { (counted(survey.advice().count(), "command")) } }
                        dd { (human(advised_bytes)) }
                    }
                    div { dt { "Spare disk needed" } dd { (human(spare_bytes)) } }
                }
            }
            (charts::bar(&parts, true))
            (charts::legend(&parts))
            @if advised_bytes.cast_signed() > total.reclaimable_bytes().max(0) {
                p.note { "The commands free more than a rebuild of everything, which would make some relations grow." }
            }
        }
    }
}

fn advice(survey: &Survey) -> Markup {
    let mut commands: Vec<(&Entry, &Advice)> = (survey.listed().iter())
        .flat_map(|entry: &Entry| std::iter::repeat(entry).zip(entry.table.advice()))
        .collect();
    commands.sort_by_key(|(_, advice)| Reverse(advice.reclaimed_bytes));
    let list = |commands: &[(&Entry, &Advice)]| {
        html! { ul.commands { @for (entry, advice) in commands { (command(survey, entry, advice)) } } }
    };
    let rewrites: Vec<(&Entry, &Advice)> = (survey.listed().iter())
        .flat_map(|entry| std::iter::repeat(entry).zip(entry.rewrites()))
        .collect();
    let notes = |rewrites: &[(&Entry, &Advice)]| {
        html! {
            @for (entry, rewrite) in rewrites {
                p.note {
                    (text(&rewrite_note(rewrite)))
                    @if survey.request.has_several_databases { ", in database " (text(&entry.database)) }
                    "."
                }
            }
        }
    };
    html! {
        section #advice {
            h2 { "What to run" }
            @for sentence in survey.first_steps().chain(survey.verdict()) { p.note { (text(&sentence)) } }
            @if !commands.is_empty() {
                (folded(&commands, "command", list))
                (folded(&rewrites, "note", notes))
                p.note {
                    @for sentence in locks(survey, commands.iter().map(|&(_, advice)| advice)) { (sentence) " " }
                    "Spare disk holds the new copy while the old one exists; WAL and sorting come on top."
                }
            }
        }
    }
}

fn command(survey: &Survey, entry: &Entry, advice: &Advice) -> Markup {
    html! {
        li {
            div {
                @if survey.request.has_several_databases { small { "In database " (text(&entry.database)) } }
                code { (escape_controls(&advice.command)) }
            }
            span { "frees " b { (human(advice.reclaimed_bytes)) } }
            span {
                @match advice.spare_bytes {
                    0 => "needs no spare disk",
                    bytes => { "needs " b { (human(bytes)) } " spare" }
                }
            }
            button.copy.scripted type="button" { "Copy" }
        }
    }
}

fn maps(survey: &Survey) -> Markup {
    let mut mapped: Vec<(&Entry, &RelationReport)> = (survey.listed().iter())
        .flat_map(|entry: &Entry| std::iter::repeat(entry).zip(&entry.table.relations))
        .filter(|(_, relation)| !relation.map.is_empty())
        .collect();
    mapped.sort_by_key(|(_, relation)| Reverse(relation.size_bytes));
    html! {
        @if !mapped.is_empty() {
            section {
                div.heading { h2 { "Where the space lies" } (charts::map_key()) }
                div.maps {
                    @for (entry, relation) in mapped.iter().take(FEATURED_MAPS) {
                        (charts::map(relation, survey.request.has_several_databases.then_some(&entry.database)))
                    }
                }
                p.note {
                    "The largest files, each from its first page to its last. "
                    "Open a table in the ranking for the maps of its other large relations."
                }
            }
        }
    }
}
