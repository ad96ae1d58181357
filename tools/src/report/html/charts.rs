//! Bars of causes, and maps of files.

use engine::RelationKind;
use inspect::{RelationReport, Stretch};
use maud::{Markup, html};

use super::text;
use crate::report::causes::Cause;
use crate::report::{human, percent, share, sort_of};

fn total(parts: &[(Cause, u64)]) -> u64 {
    parts.iter().map(|&(_, bytes)| bytes).sum()
}

/// One bar, split by cause. Titles are left out of long rankings, which they would double in size.
pub fn bar(parts: &[(Cause, u64)], has_titles: bool) -> Markup {
    let whole: u64 = total(parts);
    let title = |cause: &Cause, bytes: u64| format!("{}: {}", cause.name, human(bytes));
    html! {
        div.bar aria-hidden="true" {
            @for (cause, bytes) in parts {
                @let per_mille: f64 = (10.0 * percent(*bytes, whole)).round();
                @if per_mille > 0.0 {
                    i class=(cause.key) style={ "flex:" (per_mille) }
                        title=[has_titles.then(|| title(cause, *bytes))] {}
                }
            }
        }
    }
}

/// The figures of a bar, which also say what its colours mean.
pub fn legend(parts: &[(Cause, u64)]) -> Markup {
    let whole: u64 = total(parts);
    html! {
        div.legend {
            @for (heading, is_waste) in [("In use", false), ("Unused", true)] {
                div {
                    h3 { (heading) }
                    ul {
                        @for (cause, bytes) in parts.iter().filter(|part| part.0.is_waste == is_waste) {
                            li title=(cause.meaning) {
                                i class=(cause.key) {}
                                span { (cause.name) } " "
                                b { (human(*bytes)) } " "
                                small { (share(percent(*bytes, whole))) }
                            }
                        }
                    }
                }
            }
        }
    }
}

pub fn map_key() -> Markup {
    html! { p.key { @for key in ["live", "dead", "free"] { span { i class=(key) {} (key) } " " } } }
}

/// A file from left to right. Each stretch is filled with live, then dead, and the rest is free.
pub fn map(relation: &RelationReport, database: Option<&String>) -> Markup {
    let stretches: &[Stretch] = &relation.map;
    let share_of = |part: fn(&Stretch) -> u64| {
        share(percent(
            stretches.iter().map(part).sum(),
            relation.size_bytes,
        ))
    };
    let shares: String = format!(
        "{} live, {} dead, {} free",
        share_of(|stretch: &Stretch| stretch.live_bytes),
        share_of(|stretch: &Stretch| stretch.dead_bytes),
        share_of(Stretch::free_bytes),
    );
    html! {
        figure {
            figcaption {
                b { (text(&relation.name)) } " "
                small {
                    (text(&sort_of(relation)))
                    @if relation.kind == RelationKind::ToastTable { " of " (text(&relation.table)) }
                    @if let Some(database) = database { " in " (text(database)) }
                }
            }
            svg.free viewBox={ "0 0 " (stretches.len()) " 100" } preserveAspectRatio="none"
                role="img" aria-label=(shares) {
                path.dead d=(skyline(stretches, |one: &Stretch| one.live_bytes + one.dead_bytes)) {}
                path.live d=(skyline(stretches, |one: &Stretch| one.live_bytes)) {}
            }
            p.axis { span { "0" } " " span { (shares) } " " span { (human(relation.size_bytes)) } }
        }
    }
}

/// The outline of columns, one unit wide each, that are as high as `part` is in percent.
fn skyline(stretches: &[Stretch], part: fn(&Stretch) -> u64) -> String {
    let height = |stretch: &Stretch| {
        percent(part(stretch), stretch.size_bytes)
            .round()
            .min(100.0)
    };
    let heights: Vec<f64> = stretches.iter().map(height).collect();
    let steps = (heights.chunk_by(|left: &f64, right: &f64| left == right))
        .map(|level: &[f64]| format!("V{}h{}", 100.0 - level[0], level.len()));
    format!("M0 100{}V100z", steps.collect::<String>())
}
