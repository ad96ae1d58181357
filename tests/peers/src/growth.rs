//! Whether our costs grow with the work, and no faster.

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use engine::{Error, Query};

use crate::millrace::Millrace;
use crate::{CACHE_BYTES, Peer, item, scratch, shuffled, size_bytes};

/// Smaller than the index of either size.
const SMALL_POOL_BYTES: usize = 4 << 20;

const QUEUE_ROWS: i64 = 1000;
const QUEUE_INSERTS: i64 = 10_000_000;

fn written_bytes() -> Result<f64> {
    let counters = std::fs::read_to_string("/proc/self/io")?;
    Ok(counters
        .lines()
        .find_map(|it| it.strip_prefix("wchar: "))
        .context("no count of written bytes")?
        .parse()?)
}

/// Seconds and megabytes.
fn cost(work: impl FnOnce() -> Result<()>) -> Result<[f64; 2]> {
    let (start, before) = (Instant::now(), written_bytes()?);
    work()?;
    Ok([
        start.elapsed().as_secs_f64(),
        (written_bytes()? - before) / 1e6,
    ])
}

fn costs(rows: i64) -> Result<[[f64; 2]; 3]> {
    let (folder, items) = (
        scratch()?,
        Vec::from_iter(shuffled(0..rows, 1).into_iter().map(item)),
    );
    let ours = Millrace::create(folder.path(), SMALL_POOL_BYTES)?;
    let change_all = |change: &dyn Fn(&engine::Table<'_>) -> Result<u64, Error>| {
        let transaction = ours.0.begin_write()?;
        ensure!(
            change(&transaction.table("items")?)? == rows as u64,
            "some rows were not changed"
        );
        Ok(transaction.commit()?)
    };
    Ok([
        cost(|| ours.load(&items))?,
        cost(|| change_all(&|table| table.update(&Query::new(), &[("amount", &1)])))?,
        cost(|| change_all(&|table| table.delete(&Query::new())))?,
    ])
}

pub fn scale() -> Result<()> {
    println!(
        "| With a pool of 4 MB | 200,000 rows | 2 million | Time | Bytes written | Target |\n|---|--:|--:|--:|--:|--:|"
    );
    for ((name, small), large) in ["Load", "Update all", "Delete all"]
        .iter()
        .zip(costs(200_000)?)
        .zip(costs(2_000_000)?)
    {
        let show = |[seconds, megabytes]: [f64; 2]| format!("{seconds:.2} s, {megabytes:.0} MB");
        println!(
            "| {name} | {} | {} | {:.1}× | {:.1}× | 15× |",
            show(small),
            show(large),
            large[0] / small[0],
            large[1] / small[1]
        );
    }
    println!();
    Ok(())
}

/// Each transaction adds 500 jobs and takes as many.
pub fn queue() -> Result<()> {
    let folder = scratch()?;
    let (ours, head) = (
        Millrace::create(folder.path(), CACHE_BYTES)?,
        Query::new().columns(["key"]).order_by("key").limit(1),
    );
    println!(
        "| Inserts into a queue of 1,000 | Relation files, kB | All files, MB | µs per job | µs to read the head |\n|--:|--:|--:|--:|--:|"
    );
    for first in (0..QUEUE_INSERTS).step_by(QUEUE_INSERTS as usize / 5) {
        let (start, end, mut reading) = (Instant::now(), first + QUEUE_INSERTS / 5, Vec::new());
        for batch in (first..end).step_by(500) {
            let transaction = ours.0.begin_write()?;
            let jobs = transaction.table("items")?;
            for (key, amount, note) in (batch..batch + 500).map(item) {
                jobs.insert(&[&key, &amount, &note])?;
                jobs.remove(&[&(key - QUEUE_ROWS)])?;
            }
            transaction.commit()?;
            let start = Instant::now();
            ensure!(
                ours.0.begin_read().select::<(i64,)>("items", &head)?
                    == [(0.max(batch + 500 - QUEUE_ROWS),)],
                "the head is wrong"
            );
            reading.push(start.elapsed().as_secs_f64());
        }
        let (relations, all) = (
            size_bytes(&folder.path().join("base"))? / 1000,
            size_bytes(folder.path())? as f64 / 1e6,
        );
        let (per_job, per_read) = (
            start.elapsed().as_secs_f64() / (end - first) as f64,
            reading.iter().sum::<f64>() / reading.len() as f64,
        );
        println!(
            "| {end} | {relations} | {all:.1} | {:.1} | {:.0} |",
            per_job * 1e6,
            per_read * 1e6
        );
    }
    Ok(())
}
