//! Each piece of work on each engine. They take turns, so that all meet the same moods of the disk.

use std::time::Instant;

use anyhow::{Result, ensure};

use crate::millrace::Millrace;
use crate::redb::Redb;
use crate::sqlite::Sqlite;
use crate::{CACHE_BYTES, Item, Peer, item, scratch, shuffled, size_bytes};

const ROWS: i64 = 500_000;
const ROUNDS: u64 = 5;
const COMMITS: i64 = 1000;
const THREADS: usize = 4;

/// Its name, the most that our figure may be of the best peer's (NaN for no limit), and each engine's figure in each round.
type Line = (&'static str, f64, [Vec<f64>; 4]);

struct Round<'a> {
    peers: [&'a dyn Peer; 4],
    lines: &'a mut Vec<Line>,
}

impl Round<'_> {
    fn record(&mut self, name: &'static str, target: f64, figures: [f64; 4]) {
        if !self.lines.iter().any(|it| it.0 == name) {
            self.lines.push((name, target, Default::default()));
        }
        let all = self
            .lines
            .iter_mut()
            .filter(|it| it.0 == name)
            .flat_map(|it| &mut it.2);
        all.zip(figures).for_each(|(all, figure)| all.push(figure));
    }

    fn time<T: PartialEq + std::fmt::Debug>(
        &mut self,
        name: &'static str,
        target: f64,
        work: impl Fn(&dyn Peer) -> Result<T>,
    ) -> Result<()> {
        let (mut answers, mut times) = (Vec::new(), [0.0; 4]);
        for (peer, time) in self.peers.iter().zip(&mut times) {
            let start = Instant::now();
            let answer = work(*peer)?;
            *time = start.elapsed().as_secs_f64() * 1e3;
            answers.push((answer, peer.sum()?));
        }
        ensure!(
            answers.iter().all(|it| *it == answers[0]),
            "{name}: the answers differ: {answers:?}"
        );
        self.record(name, target, times);
        Ok(())
    }
}

fn items(keys: std::ops::Range<i64>, seed: u64) -> Vec<Item> {
    shuffled(keys, seed).into_iter().map(item).collect()
}

fn commit_together(peer: &dyn Peer, items: &[Item]) -> Result<()> {
    std::thread::scope(|scope| {
        let threads: Vec<_> = items
            .chunks(items.len() / THREADS)
            .map(|own| scope.spawn(move || peer.commit_each(own)))
            .collect();
        threads
            .into_iter()
            .try_for_each(|it| it.join().expect("no thread panics"))
    })
}

fn run_round(seed: u64, lines: &mut Vec<Line>, queries: &mut [Vec<f64>; 2]) -> Result<()> {
    let folders = [scratch()?, scratch()?, scratch()?, scratch()?];
    let ours = Millrace::create(folders[0].path(), CACHE_BYTES)?;
    let (rowid, indexed) = (
        Sqlite::create(folders[1].path(), "INTEGER PRIMARY KEY")?,
        Sqlite::create(folders[2].path(), "INTEGER UNIQUE")?,
    );
    let redb = Redb::create(folders[3].path())?;
    let mut round = Round {
        peers: [&ours, &rowid, &indexed, &redb],
        lines,
    };
    let mut sizes = [0.0; 4];
    let mut measure_sizes = || {
        folders
            .iter()
            .zip(&mut sizes)
            .try_for_each(|(folder, most)| {
                size_bytes(folder.path()).map(|it| *most = f64::max(*most, it as f64 / 1e6))
            })
    };

    let (all, single, shared) = (
        items(0..ROWS, seed),
        items(ROWS..ROWS + COMMITS, seed),
        items(-2 * COMMITS..0, seed),
    );
    let keys = shuffled(0..ROWS, !seed);
    let ranges: Vec<_> = keys[..5000].iter().map(|&key| key..key + 100).collect();
    round.time("Load 500,000 rows in random key order", 0.7, |peer| {
        peer.load(&all)
    })?;
    measure_sizes()?;
    round.time("1,000 single-row commits", 1.0, |peer| {
        peer.commit_each(&single)
    })?;
    round.time("2,000 of them, on four threads", 0.6, |peer| {
        commit_together(peer, &shared)
    })?;
    round.time("500,000 point reads in one transaction", 1.0, |peer| {
        peer.get_all(&keys)
    })?;
    round.time("500,000 point reads, in one each", 1.0, |peer| {
        peer.get_each(&keys)
    })?;
    round.time("5,000 ranges of 100 keys", 2.0, |peer| peer.ranges(&ranges))?;
    round.time("Scan and sum", 0.2, |peer| peer.sum())?;
    for (is_prepared, times) in [true, false].into_iter().zip(queries) {
        let start = Instant::now();
        let answer = ours.query_all(&keys, is_prepared)?;
        times.push(start.elapsed().as_secs_f64() * 1e3);
        ensure!(
            answer == ours.get_all(&keys)?,
            "queries and keys find different rows"
        );
    }
    round.time("100,000 updates by key", 1.0, |peer| {
        peer.update(&keys[..100_000])
    })?;
    measure_sizes()?;
    round.time("16,000 updates of one row", f64::NAN, |peer| {
        peer.update(&[7; 16_000])
    })?;
    round.time("100,000 deletes by key", 1.0, |peer| {
        peer.delete(&keys[200_000..300_000])
    })?;
    measure_sizes()?;
    round.record("Disk used while open, MB", 2.5, sizes);
    Ok(())
}

fn median(mut figures: Vec<f64>) -> f64 {
    figures.sort_by(f64::total_cmp);
    figures[figures.len() / 2]
}

pub fn run() -> Result<()> {
    let (mut lines, mut queries) = Default::default();
    let rounds = std::env::var("ROUNDS").map_or(Ok(ROUNDS), |it| it.parse())?;
    (0..rounds).try_for_each(|seed| run_round(seed, &mut lines, &mut queries))?;
    println!(
        "| Work, in ms | Millrace | SQLite, rowid | SQLite, index | redb | Ours ÷ the best | Target |\n|---|--:|--:|--:|--:|--:|--:|"
    );
    for (name, target, figures) in lines {
        let [ours, rowid, indexed, redb] = figures.map(median);
        let target = Some(target)
            .filter(|it| !it.is_nan())
            .map_or(String::new(), |it| it.to_string());
        let ratio = ours / rowid.min(indexed).min(redb);
        println!(
            "| {name} | {ours:.1} | {rowid:.1} | {indexed:.1} | {redb:.1} | {ratio:.2} | {target} |"
        );
    }
    let [prepared, built] = queries.map(median);
    println!(
        "\nThe point reads take {prepared:.0} ms as a prepared query, and {:.2} times that with a query built for each (target 2).\n",
        built / prepared
    );
    Ok(())
}
