//! PostgreSQL 18 running on our files, as the judge of what we write.
//!
//! The twin is an identical table whose files are replaced by ours. It is unlogged, so the server
//! does not look for our page LSNs in its own log. Our transaction IDs mean nothing to it, so the
//! table must be frozen. TOAST pointers hold their table's OID, so the twin is given that too.

mod files;
mod scans;

use crate::{
    Client, Cluster, Function, Method, Millrace, Row, Server, Table, assert_same_rows,
    assert_same_set,
};

/// A stopped cluster that has a copy of our files in place of a table's own.
#[derive(Debug)]
pub struct Twin<'source> {
    cluster: Cluster,
    table: &'source Table,
    /// Where the files of the table and its TOAST table came from.
    heap_source: &'source Millrace,
    /// Where the files of the indexes came from.
    index_source: &'source Millrace,
    /// The qualified name of the TOAST table.
    toast: Option<String>,
}

impl<'source> Twin<'source> {
    /// The twin of a database's only table, which `vacuum --freeze` was the last to change.
    #[track_caller]
    pub fn of(database: &'source Millrace, table: &'source Table) -> Self {
        Self::of_parts(database, database, table)
    }

    #[track_caller]
    pub(crate) fn of_parts(
        heap_source: &'source Millrace,
        index_source: &'source Millrace,
        table: &'source Table,
    ) -> Self {
        let twin: Self = Self {
            cluster: files::blank_cluster(),
            table,
            heap_source,
            index_source,
            toast: files::toast_table(heap_source),
        };
        twin.install();
        twin
    }

    /// The cluster, for questions of the caller's own. It has pageinspect too.
    pub fn cluster(&self) -> &Cluster {
        &self.cluster
    }

    /// Asserts that the server finds nothing wrong, and reports and returns what we do; and that
    /// this still holds after it has written to the files itself.
    #[track_caller]
    pub fn assert_accepted(self) {
        let server: Server<'_> = self.cluster.start();
        let client: Client<'_> = server.client();
        let name: &str = self.table.name;
        let rows: String = self.heap_source.tools("scan").argument(name).text();
        let assert_sound = |moment: &str| {
            self.assert_no_findings(&client, moment);
            let theirs: String =
                client.execute(&format!("COPY {name} TO STDOUT (FORMAT csv, HEADER)"));
            assert_same_set(&theirs, &rows, &format!("the server's rows {moment}"));
            self.assert_indexes_find_every_key(&client, moment);
        };

        self.assert_same_statistics(&client);
        self.assert_all_frozen(&client);
        assert_sound("as we wrote the files");
        self.assert_same_index_scans(&client);

        // The rows stay the same. The second move takes the space and pages that vacuum freed.
        let move_rows: String = format!(
            "WITH moved AS (DELETE FROM {name} WHERE hashtid(ctid) % 2 = 0 RETURNING *)
             INSERT INTO {name} SELECT * FROM moved;"
        );
        client.execute(&format!(
            "{move_rows} VACUUM (INDEX_CLEANUP on) {name}; {move_rows}"
        ));
        assert_sound("after it wrote to the files");
    }

    /// The qualified names of the table and its TOAST table.
    fn heaps(&self) -> Vec<String> {
        let table: String = format!("public.{}", self.table.name);
        [table].into_iter().chain(self.toast.clone()).collect()
    }

    /// Every index, the TOAST table's included, with its qualified name and where its files came from.
    fn indexes(&self) -> Vec<(String, Method, &'source Millrace)> {
        let own = (self.table.indexes.iter()).map(|index| {
            (
                format!("public.{}", index.name()),
                index.method,
                self.index_source,
            )
        });
        let of_toast = (self.toast.iter())
            .map(|toast| (format!("{toast}_index"), Method::Btree, self.heap_source));
        own.chain(of_toast).collect()
    }

    #[track_caller]
    fn assert_same_statistics(&self, client: &Client<'_>) {
        let mut questions: Vec<(Function, String, &Millrace)> = Vec::new();
        for heap in self.heaps() {
            questions.push((Function::Tuple, heap, self.heap_source));
        }
        for (index, method, source) in self.indexes() {
            let functions: &[Function] = match method {
                Method::Btree => &[Function::Tuple, Function::Btree],
                Method::Hash => &[Function::Tuple, Function::Hash],
                Method::Gin => &[Function::Gin],
                Method::Bloom => &[],
            };
            questions.extend(
                functions
                    .iter()
                    .map(|&function| (function, index.clone(), source)),
            );
        }

        let answers: Vec<String> =
            client.execute_each(questions.iter().map(|(function, name, _)| {
                format!(
                    "SELECT to_json(report) FROM
                 (SELECT '{name}' AS relation, *, true AS consistent FROM {}('{name}')) report",
                    function.command()
                )
            }));
        for ((function, name, source), answer) in questions.iter().zip(answers) {
            let ours: Vec<Row> = source.tools(function.command()).argument(name).json();
            assert_same_rows(
                &ours,
                &[serde_json::from_str(&answer).unwrap()],
                function.command(),
            );
        }
    }

    /// A crash can leave pages of zeros, which PostgreSQL's vacuum does not mark either.
    #[track_caller]
    fn assert_all_frozen(&self, client: &Client<'_>) {
        for heap in self.heaps() {
            let pages: String = client.execute(&format!(
                "SELECT * FROM pg_visibility('{heap}')
                 WHERE NOT (all_visible AND all_frozen AND pd_all_visible)
                   AND (page_header(get_raw_page('{heap}', blkno))).upper > 0
                 LIMIT 10"
            ));
            assert!(
                pages.is_empty(),
                "pages of {heap} are not marked as frozen:\n{pages}"
            );
        }
    }

    /// Runs amcheck and pg_visibility. The checks of indexes report by failing.
    #[track_caller]
    fn assert_no_findings(&self, client: &Client<'_>, moment: &str) {
        let mut script: String = String::new();
        for heap in self.heaps() {
            script += &format!(
                "SELECT '{heap}', * FROM verify_heapam('{heap}', check_toast => true);
                 SELECT '{heap}', 'not visible', * FROM pg_check_visible('{heap}');
                 SELECT '{heap}', 'not frozen', * FROM pg_check_frozen('{heap}');\n"
            );
        }
        for (index, method, _) in self.indexes() {
            script += &match method {
                Method::Btree => format!(
                    "SELECT bt_index_parent_check(
                       '{index}', heapallindexed => true, rootdescend => true, checkunique => true);\n"
                ),
                Method::Gin => format!("SELECT gin_index_check('{index}');\n"),
                Method::Hash | Method::Bloom => continue,
            };
        }
        let findings: String = client.execute(&script);
        assert!(
            findings.trim().is_empty(),
            "the server's findings {moment}:\n{findings:.2000}"
        );
    }
}
