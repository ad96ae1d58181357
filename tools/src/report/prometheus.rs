//! Prometheus's text exposition format, as node_exporter's textfile collector reads it.

use std::collections::BTreeMap;
use std::fmt::Display;

use inspect::{Ages, RelationReport};

use super::causes::{CAUSES, Cause};
use super::{Entry, Survey, reclaimed_by};

/// A metric's name and help, and its value for one `T`.
type Metric<T, Value> = (&'static str, &'static str, fn(&T) -> Value);

const OF_RELATIONS: [Metric<RelationReport, Option<i64>>; 10] = [
    (
        "relation_size_bytes",
        "Size of the relation's main fork.",
        |relation: &RelationReport| Some(relation.size_bytes.cast_signed()),
    ),
    (
        "relation_rebuilt_bytes",
        "Size of the relation after a rebuild, where that is predicted.",
        |relation: &RelationReport| relation.rebuilt_bytes.map(u64::cast_signed),
    ),
    (
        "relation_reclaimable_bytes",
        "What a rebuild of the relation would give back. Growth is negative.",
        RelationReport::reclaimable_bytes,
    ),
    (
        "relation_advised_bytes",
        "The least that the command advised for the relation would give back in all.",
        |relation| relation.advised_bytes().map(u64::cast_signed),
    ),
    (
        "relation_rewrite_bytes",
        "What a full vacuum of the table would add to the gentler commands that are advised.",
        |relation| relation.rewrite_bytes().map(u64::cast_signed),
    ),
    (
        "relation_held_bytes",
        "Dead rows that a replication slot or prepared transaction makes a rebuild keep.",
        |relation| relation.held_bytes.map(u64::cast_signed),
    ),
    (
        "relation_error_percent",
        "How far the rebuilt size may be off, where it is an estimate.",
        |relation| relation.error_percent.map(i64::from),
    ),
    (
        "relation_pending_bytes",
        "Size of a GIN index's pending list.",
        |relation| relation.pending_bytes.map(u64::cast_signed),
    ),
    (
        "relation_xid_age",
        "Age of the table's relfrozenxid.",
        |relation| relation.ages.map(|ages| ages.transactions.into()),
    ),
    (
        "relation_multixact_age",
        "Age of the table's relminmxid.",
        |relation| relation.ages.map(|ages| ages.multixacts.into()),
    ),
];

const OF_DATABASES: [Metric<Entry, i64>; 4] = [
    (
        "database_size_bytes",
        "Size of all the relations that were read, listed or not.",
        |entry: &Entry| entry.sizes().size_bytes.cast_signed(),
    ),
    (
        "database_rebuilt_bytes",
        "Their size after a rebuild, with those that are not predicted as they are.",
        |entry: &Entry| entry.sizes().rebuilt_bytes.cast_signed(),
    ),
    (
        "database_reclaimable_bytes",
        "What rebuilding them all would give back. Growth is negative.",
        |entry: &Entry| entry.sizes().reclaimable_bytes(),
    ),
    (
        "database_advised_bytes",
        "What the commands that are worth running would give back.",
        |entry: &Entry| reclaimed_by(entry.table.advice()).cast_signed(),
    ),
];

pub fn render(survey: &Survey) -> String {
    let mut text: String = String::new();
    of_relations(survey, &mut text);
    for (name, help, value) in OF_DATABASES {
        let mut sums: BTreeMap<&String, i64> = (survey.databases.keys())
            .map(|name: &String| (name, 0))
            .collect();
        for entry in &survey.entries {
            *sums.entry(&entry.database).or_default() += value(entry);
        }
        let samples = (sums.into_iter())
            .map(|(database, sum): (&String, i64)| (label("database", database), sum));
        gauge(&mut text, name, help, samples);
    }
    of_cluster(survey, &mut text);
    let of_run: [(&str, &str, usize); 4] = [
        (
            "report_consistent",
            "1 if the directory held everything, and 0 if the figures are approximate.",
            survey.caveat.is_none().into(),
        ),
        (
            "report_failures",
            "Relations and databases that could not be read.",
            survey.failures.len(),
        ),
        (
            "report_omissions",
            "Relations that were not predicted, or not measured.",
            survey
                .omissions()
                .iter()
                .map(|one| one.relations.len())
                .sum(),
        ),
        (
            "report_warnings",
            "Warnings, as of replication slots, prepared transactions and invalid indexes.",
            survey.warnings.len(),
        ),
    ];
    for (name, help, value) in of_run {
        gauge(&mut text, name, help, [(String::new(), value)]);
    }
    text
}

fn of_cluster(survey: &Survey, text: &mut String) {
    let ages = |age: fn(&Ages) -> u32| {
        survey
            .ages
            .iter()
            .map(move |(name, ages)| (label("database", name), age(ages)))
    };
    gauge(
        text,
        "database_xid_age",
        "Age of the database's datfrozenxid.",
        ages(|it| it.transactions),
    );
    gauge(
        text,
        "database_multixact_age",
        "Age of the database's datminmxid.",
        ages(|it| it.multixacts),
    );
    let holders: BTreeMap<_, _> = survey
        .wraparound
        .values()
        .flat_map(|it| it.holders.iter().cloned())
        .collect();
    let samples = holders
        .into_iter()
        .map(|(holder, age)| (label("holder", &holder.to_string()), age));
    gauge(
        text,
        "holder_xid_age",
        "Age of a replication slot or prepared transaction, past which no vacuum freezes.",
        samples,
    );
    let orphan_bytes: u64 = survey.orphans.iter().map(|(_, file)| file.size_bytes).sum();
    gauge(
        text,
        "orphan_bytes",
        "Size of the files that no relation owns.",
        [(String::new(), orphan_bytes)],
    );
}

fn of_relations(survey: &Survey, text: &mut String) {
    let mut labelled: Vec<(String, &RelationReport)> = Vec::new();
    for entry in survey.listed() {
        for relation in &entry.table.relations {
            let labels: [String; 4] = [
                label("database", &entry.database),
                label("relation", &relation.name),
                label("kind", &relation.kind.to_string()),
                label("table", &relation.table),
            ];
            labelled.push((labels.join(","), relation));
        }
    }
    for (name, help, value) in OF_RELATIONS {
        let samples = (labelled.iter())
            .filter_map(|(labels, relation)| Some((labels.clone(), value(relation)?)));
        gauge(text, name, help, samples);
    }
    let measured = || {
        CAUSES
            .iter()
            .filter(|cause: &&Cause| cause.column.is_some())
    };
    let samples = labelled.iter().flat_map(|(labels, relation)| {
        measured().filter_map(move |cause: &Cause| {
            let bytes: u64 = (cause.bytes)(relation)?;
            Some((format!("{labels},{}", label("cause", cause.key)), bytes))
        })
    });
    let help: &str = "What a table's bytes are spent on. The causes add up to its size.";
    gauge(text, "relation_cause_bytes", help, samples);
}

/// The format wants all of a metric's samples together, after its description.
fn gauge(
    text: &mut String,
    name: &str,
    help: &str,
    samples: impl IntoIterator<Item = (String, impl Display)>,
) {
    *text += &format!("# HELP millrace_{name} {help}\n# TYPE millrace_{name} gauge\n");
    for (labels, value) in samples {
        *text += &match labels.is_empty() {
            true => format!("millrace_{name} {value}\n"),
            false => format!("millrace_{name}{{{labels}}} {value}\n"),
        };
    }
}

/// The format has these three escapes and no others.
fn label(name: &str, value: &str) -> String {
    let escaped: String = (value.replace('\\', r"\\").replace('"', "\\\"")).replace('\n', r"\n");
    format!("{name}=\"{escaped}\"")
}
