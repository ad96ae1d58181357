//! PostgreSQL's side: a server for one sitting, and one measured statement in a session.

use std::path::PathBuf;

use tests::{Client, Cluster, PAGE_SIZE, Server};

use super::sample::Sample;
use super::setup::State;
use crate::postgres::timings;

/// Prints the session's reads, bytes and wait, and the processor time of the whole server.
const COUNTERS: &str = "
SELECT pg_stat_force_next_flush() \\g /dev/null
SELECT 'counters', sum(reads), sum(read_bytes), sum(read_time), (
    SELECT sum(split_part(pg_read_file('/proc/' || pid || '/schedstat', true), ' ', 1)::int8)
    FROM pg_stat_activity WHERE pid = pg_backend_pid() OR backend_type <> 'client backend')
FROM pg_stat_get_backend_io(pg_backend_pid()) WHERE object = 'relation';
";

/// A server that stops cleanly when dropped.
pub struct Sitting(Option<Server<'static>>);

impl Sitting {
    /// Starts a server for `state`, with further `name=value` settings.
    pub fn start(
        cluster: &'static Cluster,
        state: State,
        io_method: &str,
        more: &[String],
    ) -> Self {
        let io_method: String = format!("io_method={io_method}");
        let mut settings: Vec<&str> = vec![&io_method, "track_io_timing=on", "work_mem=64MB"];
        if state == State::Direct {
            settings.push("debug_io_direct=data");
        }
        settings.extend(more.iter().map(String::as_str));
        Self(Some(cluster.start_with(&settings)))
    }

    /// A client of the named database.
    pub fn client(&self, database: &str) -> Client<'_> {
        self.0.as_ref().unwrap().client_of(database)
    }
}

impl Drop for Sitting {
    fn drop(&mut self) {
        if let Some(server) = self.0.take().filter(|_| !std::thread::panicking()) {
            server.stop();
        }
    }
}

/// Commands for psql that take files out of the page cache in the middle of a session.
pub fn evict(files: impl Iterator<Item = PathBuf>) -> String {
    let command = |path: PathBuf| {
        let path = path.display();
        format!(
            "\\! sync '{path}' && dd if='{path}' iflag=nocache count=0 status=none || echo failed\n"
        )
    };
    files.map(command).collect()
}

/// Times `statement`, in a session that runs `before` and `after` untimed. The answer is all that
/// is printed, except by the queries of `before`.
pub fn measure(client: &Client<'_>, before: &str, statement: &str, after: &str) -> Sample {
    let output: String = client.execute(&format!(
        "\\o /dev/null\n{COUNTERS}{before}\n\\o\n\
         {COUNTERS}\\timing on\n{statement};\n\\timing off\n{COUNTERS}{after}"
    ));
    let parse = |line: &str| line.split('|').map(|text| text.parse().unwrap()).collect();
    let counters: Vec<Vec<f64>> = (output.lines())
        .filter_map(|line| line.strip_prefix("counters|").map(parse))
        .collect();
    let growth = |column: usize| counters[1][column] - counters[0][column];
    let is_answer = |line: &&str| !line.starts_with("counters|") && !line.starts_with("Time: ");
    Sample {
        milliseconds: timings(&output)[0],
        reads: growth(0),
        blocks_read: growth(1) / PAGE_SIZE as f64,
        wait_milliseconds: growth(2),
        cpu_milliseconds: growth(3) / 1e6,
        answer: output.lines().filter(is_answer).collect(),
    }
}
