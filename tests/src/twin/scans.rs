//! Searches each of the twin's indexes, and compares the result with a sequential scan's.

use super::Twin;
use crate::mirror::flagged;
use crate::{Client, Index, Method, Row, assert_same_set};

/// Each search of a bloom index reads all of it.
const BLOOM_KEYS_MAX: u32 = 100;
/// How many rows lend their values to the conditions of an index's scans.
const SAMPLE_ROWS: u32 = 2;

const WITHOUT_INDEXES: &str =
    "SET enable_indexscan = off; SET enable_indexonlyscan = off; SET enable_bitmapscan = off";

impl Twin<'_> {
    /// Has the server look up every key that the table holds. For hash and bloom, which amcheck does
    /// not know, and for GIN, which it does not compare with the table, this shows that none is lost.
    #[track_caller]
    pub(super) fn assert_indexes_find_every_key(&self, client: &Client<'_>, moment: &str) {
        let table: &str = self.table.name;
        for index in &self.table.indexes {
            let limit: String = match index.method {
                Method::Btree => continue,
                Method::Bloom => format!("ORDER BY md5(key::text) LIMIT {BLOOM_KEYS_MAX}"),
                Method::Hash | Method::Gin => String::new(),
            };
            for column in index.columns.split(',') {
                let (key, condition): (String, String) = match index.method {
                    Method::Gin => (
                        format!("unnest({column})"),
                        format!("{column} @> ARRAY[keys.key]"),
                    ),
                    _ => (column.to_owned(), format!("{column} = keys.key")),
                };
                let expectation: String = format!(
                    "{WITHOUT_INDEXES};
                     CREATE TEMPORARY TABLE keys AS
                       SELECT key, array_agg(DISTINCT place ORDER BY place) AS places
                       FROM (SELECT {key} AS key, ctid AS place FROM {table}) entries
                       WHERE key IS NOT NULL GROUP BY key {limit};
                     RESET ALL"
                );
                let search: String = format!(
                    "SELECT key FROM keys WHERE places IS DISTINCT FROM
                       (SELECT array_agg(ctid ORDER BY ctid) FROM {table} WHERE {condition})"
                );
                let wrong: String = self
                    .through(client, index, &expectation, &[search])
                    .concat();
                assert!(
                    wrong.is_empty(),
                    "{moment}, {} gives the server wrong rows for {} values of {column}:\n{wrong:.300}",
                    index.name(),
                    wrong.lines().count()
                );
            }
        }
    }

    /// Has both the server and the binary search each index, with each kind of condition it answers.
    #[track_caller]
    pub(super) fn assert_same_index_scans(&self, client: &Client<'_>) {
        let (table, identifier): (&str, &str) = (self.table.name, self.table.first_column());
        for index in &self.table.indexes {
            let searches: Vec<Vec<String>> = self.searches(client, index);
            let queries: Vec<String> = searches
                .iter()
                .map(|search| {
                    format!(
                        "SELECT {identifier} FROM {table} WHERE {}",
                        search.join(" AND ")
                    )
                })
                .collect();
            let sequential = [WITHOUT_INDEXES.to_owned()]
                .into_iter()
                .chain(queries.iter().map(|query| as_csv(query)));
            let expected: Vec<String> = client.execute_each(sequential).split_off(1);
            let theirs: Vec<String> = self.through(client, index, "", &queries);

            for ((search, expected), theirs) in searches.iter().zip(&expected).zip(&theirs) {
                let context: String = format!("scan of {} for {search:?}", index.name());
                assert_same_set(theirs, expected, &format!("the server's {context}"));
                let ours: String = self
                    .index_source
                    .tools(&format!(
                        "scan {table} --columns {identifier} --index {}",
                        index.name()
                    ))
                    .arguments(flagged("--where", search))
                    .text();
                let (_header, ours): (&str, &str) = ours.split_once('\n').unwrap();
                assert_same_set(ours, expected, &format!("our {context}"));
            }
        }
    }

    /// Lists of conditions for an index, in the form that SQL and `--where` share.
    fn searches(&self, client: &Client<'_>, index: &Index) -> Vec<Vec<String>> {
        let columns: Vec<&str> = index
            .columns
            .split(',')
            .map(|it| it.trim_end_matches(" desc"))
            .collect();
        let first: &str = columns[0];
        let mut searches: Vec<Vec<String>> = match index.method {
            Method::Btree => vec![
                vec![format!("{first} is null")],
                vec![format!("{first} is not null")],
            ],
            Method::Gin => vec![vec![format!("{first} @> '{{}}'")]],
            Method::Hash | Method::Bloom => Vec::new(),
        };

        let literals: Vec<String> = (columns.iter())
            .map(|column| {
                format!("'''' || replace({column}::text, '''', '''''') || '''' AS {column}")
            })
            .collect();
        let sample: Vec<Row> = client.rows(&format!(
            "SELECT {} FROM {} WHERE ({}) IS NOT NULL ORDER BY md5(ctid::text) LIMIT {SAMPLE_ROWS}",
            literals.join(", "),
            self.table.name,
            columns.join(",")
        ));
        for row in &sample {
            let compare = |column: &str, operator: &str| {
                format!("{column} {operator} {}", row[column].as_str().unwrap())
            };
            let operators: &[&str] = match index.method {
                Method::Btree => &["=", "<"],
                Method::Hash | Method::Bloom => &["="],
                Method::Gin => &["@>", "&&"],
            };
            searches.extend(
                operators
                    .iter()
                    .map(|operator| vec![compare(first, operator)]),
            );
            if columns.len() > 1 {
                searches.push(
                    columns
                        .iter()
                        .map(|column| compare(column, operators[0]))
                        .collect(),
                );
            }
        }
        searches
    }

    /// Runs `preparation`, then returns the CSV of each query, whose plan must use `index`.
    #[track_caller]
    fn through(
        &self,
        client: &Client<'_>,
        index: &Index,
        preparation: &str,
        queries: &[String],
    ) -> Vec<String> {
        let name: String = index.name();
        // The session ends without a commit, which brings the other indexes back.
        let mut setup: String = format!("{preparation}; BEGIN; SET enable_seqscan = off");
        for other in self
            .table
            .indexes
            .iter()
            .filter(|other| other.name() != name)
        {
            setup += &format!("; DROP INDEX {}", other.name());
        }
        let statements = queries
            .iter()
            .flat_map(|query| [format!("EXPLAIN {query}"), as_csv(query)]);
        let outputs: Vec<String> = client.execute_each([setup].into_iter().chain(statements));

        let check = |pair: &[String]| {
            let plan: &str = &pair[0];
            assert!(
                plan.contains(&format!(" {name} ")),
                "{name} is not used:\n{plan:.2000}"
            );
            pair[1].clone()
        };
        outputs[1..].chunks(2).map(check).collect()
    }
}

fn as_csv(query: &str) -> String {
    format!("COPY ({query}) TO STDOUT (FORMAT csv)")
}
