//! Prints the group as Markdown: a summary, and then what lies behind it.

use engine::{BufferPool, IoMethod, PoolSettings};

use super::device::Limit;
use super::experiment::{Experiment, Outcome, Topic};
use super::experiments::LATENCY;
use super::files::EXTRA;
use super::matrix;
use super::rules::{Finding, Verdict};
use super::sample::Sample;
use super::setup::{AUTO, PER_BLOCK, STANDARD};
use super::statistics::Sorted;
use super::trial::{Cell, POSTGRES};

const EVERY_COLD_ROW: Topic = Topic::new("Every cold row that PostgreSQL has too", "");

/// Prints all the tables. `counts` has the instructions per block, in words.
pub fn print(outcomes: &[Outcome<'_>], counts: &[(&Experiment, String)], limits: &[Limit; 2]) {
    print_summary(outcomes, counts);
    let auto: IoMethod = BufferPool::new(PoolSettings::default())
        .unwrap()
        .io_method();
    println!(
        "\nA ratio is the stream's speed over per-block's unless its target names another rival, and \
         a range covers all the cases. Targets that name no I/O method are judged under `auto`, \
         here {auto}, with one job. The scale is {}. With direct I/O the device gives {} in order, \
         and {} at random. PostgreSQL's times include its executor, and the published figures come \
         from other hardware.",
        EXTRA.scale, limits[0], limits[1]
    );
    print_findings(outcomes);
    print_medians(outcomes);

    let is_other = |outcome: &Outcome<'_>, cell: &Cell| {
        outcome.experiment.topic != LATENCY
            && !STANDARD.contains(&cell.label.as_str())
            && !cell.label.starts_with(POSTGRES)
    };
    let caption: &str = "Other settings. The spread is the interquartile range over the median.";
    print_cells(caption, outcomes, is_other);
    print_cells(
        "**Simulated: 1 ms of latency injected into every read** of page-cached files.",
        outcomes,
        |outcome, _| outcome.experiment.topic == LATENCY,
    );
}

fn print_table(caption: &str, headings: &[&str], lines: &[Vec<String>]) {
    if !lines.is_empty() {
        println!("\n{caption}\n\n| {} |", headings.join(" | "));
        println!("|{}", "---|".repeat(headings.len()));
        (lines.iter()).for_each(|line: &Vec<String>| println!("| {} |", line.join(" | ")));
    }
}

fn print_summary(outcomes: &[Outcome<'_>], counts: &[(&Experiment, String)]) {
    let own = outcomes.iter().flat_map(|outcome: &Outcome<'_>| {
        (outcome.findings.iter()).map(|finding: &Finding| (outcome.experiment.topic, finding))
    });
    let shared = (outcomes.iter())
        .filter_map(|outcome| Some((EVERY_COLD_ROW, outcome.against_postgres.as_ref()?)));
    let mut groups: Vec<(Topic, Vec<&Finding>)> = Vec::new();
    for (topic, finding) in own.chain(shared) {
        let is_same = |group: &&mut (Topic, Vec<&Finding>)| {
            group.0 == topic && group.1[0].target == finding.target
        };
        match groups.iter_mut().find(is_same) {
            Some((_, findings)) => findings.push(finding),
            None => groups.push((topic, vec![finding])),
        }
    }

    let mut lines: Vec<Vec<String>> = Vec::new();
    for topic_groups in groups.chunk_by(|left, right| left.0 == right.0) {
        let topic: Topic = topic_groups[0].0;
        let mut heading: Option<[&str; 2]> = Some([topic.name, topic.published]);
        let mut push = |rest: [&str; 3]| {
            let columns = heading.take().unwrap_or_default().into_iter().chain(rest);
            lines.push(columns.map(str::to_owned).collect());
        };
        for (_, findings) in topic_groups {
            push([findings[0].target, &range(findings), &verdict(findings)]);
        }
        for (experiment, count) in counts.iter().filter(|count| count.0.topic == topic) {
            push([
                &format!("instructions per block, {}", experiment.title),
                count,
                "",
            ]);
        }
    }
    let headings: [&str; 5] = ["Experiment", "Published", "Target", "Millrace", "Verdict"];
    print_table("Read streams.", &headings, &lines);
}

fn range(findings: &[&Finding]) -> String {
    let figures: Sorted = findings.iter().map(|finding| finding.figure).collect();
    match findings {
        [only] => format!("{:.2}×", only.figure),
        _ => format!("{:.2}–{:.2}×", figures.quantile(0.0), figures.quantile(1.0)),
    }
}

fn verdict(findings: &[&Finding]) -> String {
    let phrases: [(Verdict, &str); 3] = [
        (Verdict::Missed, "**missed**"),
        (Verdict::AtDeviceLimit, "met at the device's limit"),
        (Verdict::WithinInterval, "met within the interval"),
    ];
    let describe = |(verdict, phrase): (Verdict, &str)| match findings
        .iter()
        .filter(|found| found.verdict == verdict)
        .count()
    {
        0 => None,
        count if count == findings.len() => Some(phrase.to_owned()),
        count => Some(format!("{phrase} in {count} of {}", findings.len())),
    };
    let remarks: Vec<String> = phrases.into_iter().filter_map(describe).collect();
    match findings.iter().all(|found| found.verdict == Verdict::Met) {
        true => "met".to_owned(),
        false => remarks.join("; "),
    }
}

fn print_findings(outcomes: &[Outcome<'_>]) {
    let mut lines: Vec<Vec<String>> = Vec::new();
    for outcome in outcomes {
        for finding in outcome.findings.iter().chain(&outcome.against_postgres) {
            lines.push(vec![
                outcome.experiment.title.clone(),
                outcome.state.name().to_owned(),
                finding.side.clone(),
                finding.target.to_owned(),
                format!("{:.3}×", finding.figure),
                (finding.interval)
                    .map_or(String::new(), |(low, high)| format!("{low:.3}–{high:.3}")),
                (finding.device_share)
                    .map_or(String::new(), |share| format!("{:.0}%", share * 100.0)),
                verdict(&[finding]),
            ]);
        }
    }
    print_table(
        "Each verdict. A cold target is also met at 85% of the device's limit, and a bound within 5% \
         of parity when the 95% interval of the median ratio within a round reaches it.",
        &[
            "Experiment",
            "State",
            "Side",
            "Target",
            "Ratio",
            "Interval",
            "Of the device",
            "Verdict",
        ],
        &lines,
    );
}

fn print_medians(outcomes: &[Outcome<'_>]) {
    let line = |outcome: &Outcome<'_>| {
        let (before, after): (&Cell, &Cell) =
            (outcome.cells.get(PER_BLOCK)?, outcome.cells.get(AUTO)?);
        let time = |cell: &Cell| format!("{:.2}", cell.milliseconds());
        let change = |figure: fn(&Sample) -> f64| {
            format!("{:.0} → {:.0}", before.median(figure), after.median(figure))
        };
        let postgres = |cell: &Cell| format!("{} ({})", time(cell), &cell.label[POSTGRES.len()..]);
        let mut line: Vec<String> = vec![
            outcome.experiment.title.clone(),
            outcome.state.name().to_owned(),
        ];
        line.extend(STANDARD.map(|label| outcome.cells.get(label).map(time).unwrap_or_default()));
        line.extend([
            (outcome.cells.best_postgres().map(postgres)).unwrap_or_default(),
            change(|sample| sample.reads),
            change(|sample| sample.wait_milliseconds),
            change(|sample| sample.cpu_milliseconds),
        ]);
        Some(line)
    };
    let last: [&str; 4] = ["PostgreSQL's best", "Reads", "I/O wait", "CPU"];
    print_table(
        "Medians in milliseconds. The arrows lead from per-block to `auto`.",
        &[&["Experiment", "State"][..], &STANDARD, &last].concat(),
        &outcomes
            .iter()
            .filter_map(line)
            .collect::<Vec<Vec<String>>>(),
    );
}

fn print_cells(
    caption: &str,
    outcomes: &[Outcome<'_>],
    is_wanted: impl Fn(&Outcome<'_>, &Cell) -> bool,
) {
    let mut lines: Vec<Vec<String>> = Vec::new();
    for outcome in outcomes {
        let cells = outcome
            .cells
            .0
            .iter()
            .filter(|cell| is_wanted(outcome, cell));
        lines.extend(cells.map(|cell: &Cell| matrix::columns(outcome, cell).into()));
    }
    print_table(caption, &matrix::HEADINGS, &lines);
}
