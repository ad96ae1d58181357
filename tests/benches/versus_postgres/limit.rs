//! What the machine allows: a bare loop that reads, checksums and walks the files, and a plain read of cold ones.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use storage_page::{BlockNumber, PAGE_SIZE, Page};

use crate::database::Database;
use crate::measure::{Measurement, median, time_plain_read};
use crate::ours::time_process;
use crate::page_cache::evict;
use crate::report;
use crate::rows::{PEAK_BYTES_MAX, Target};

const TURNS: usize = 3;
const COMMANDS: [&str; 3] = ["pgstattuple --all", "report", "check"];
const SEGMENT_BLOCKS: u32 = 131_072;
const READ_BLOCKS: u32 = 32;
const TASK_BLOCKS: u32 = 1024;

/// Each file of a main fork, with the number of its first block.
fn files(database: &Database) -> Vec<(PathBuf, u32)> {
    let first_block = |path: &PathBuf| {
        let name = path.file_name()?.to_str()?;
        let (number, segment) = name.split_once('.').unwrap_or((name, "0"));
        number
            .parse::<u32>()
            .and(segment.parse::<u32>())
            .ok()
            .map(|it| it * SEGMENT_BLOCKS)
    };
    let folders = database.stopped.file("base").read_dir().unwrap();
    let paths = folders.flat_map(|folder| {
        folder
            .unwrap()
            .path()
            .read_dir()
            .unwrap()
            .map(|it| it.unwrap().path())
    });
    paths
        .filter_map(|path| first_block(&path).map(|first| (path, first)))
        .collect()
}

/// The first word of each item, which any use of it would need.
fn walk(page: &Page) -> u64 {
    let word = |bytes: &[u8]| bytes.first_chunk().map_or(0, |it| u32::from_le_bytes(*it));
    page.line_pointers()
        .iter()
        .map(|it| u64::from(word(page.bytes().get(it.offset()..).unwrap_or_default())))
        .sum()
}

fn time_bare_loop(files: &[(PathBuf, u32)], threads: usize) -> f64 {
    let (start, next) = (Instant::now(), AtomicUsize::new(0));
    let blocks_of = |path: &PathBuf| (path.metadata().unwrap().len() / PAGE_SIZE as u64) as u32;
    let tasks: Vec<_> = files
        .iter()
        .flat_map(|file| {
            (0..blocks_of(&file.0))
                .step_by(TASK_BLOCKS as usize)
                .map(move |block| (file, block))
        })
        .collect();
    let work = || {
        let mut pages = vec![Page::zeroed(); READ_BLOCKS as usize];
        while let Some(&((path, first), from)) = tasks.get(next.fetch_add(1, Ordering::Relaxed)) {
            let file = File::open(path).unwrap();
            for block in (from..from + TASK_BLOCKS).step_by(pages.len()) {
                let length = file
                    .read_at(
                        bytemuck::cast_slice_mut(&mut pages),
                        u64::from(block) * PAGE_SIZE as u64,
                    )
                    .unwrap();
                // Two checksums at a time are quickest.
                for (pair, block) in pages[..length / PAGE_SIZE]
                    .chunks(2)
                    .zip((first + block..).step_by(2))
                {
                    let verdicts = Page::verify_checksums(
                        [&pair[0], &pair[pair.len() - 1]],
                        BlockNumber(block),
                    );
                    for (page, verdict) in pair.iter().zip(verdicts).filter(|it| !it.0.is_new()) {
                        verdict.unwrap();
                        std::hint::black_box(walk(page));
                    }
                }
            }
        }
    };
    std::thread::scope(|scope| (0..threads).for_each(|_| drop(scope.spawn(work))));
    start.elapsed().as_secs_f64() * 1000.0
}

/// Times the commands that read everything, cached and cold.
pub fn against_bare_loop() {
    let database = Database::open_or_build();
    let files = files(&database);
    let run = |command: &str, jobs: usize| {
        time_process(database.stopped.tools(&format!("{command} --jobs {jobs}")))
    };
    // The first turn is untimed.
    let medians = |time: &dyn Fn(usize) -> f64| {
        [1, 2].map(|jobs| median((0..=TURNS).map(|_| time(jobs)).skip(1).collect()))
    };
    let bare = medians(&|threads| time_bare_loop(&files, threads));
    let gain_min = 0.9 * bare[0] / bare[1];
    println!(
        "\nThe whole database, cached.\n\n| Work | One job | Two | Gain | Target | Result | Two jobs ÷ the bare loop |\n|---|--:|--:|--:|--:|---|--:|"
    );
    println!(
        "| bare loop | {:.0} ms | {:.0} ms | {:.2}× | | | |",
        bare[0],
        bare[1],
        bare[0] / bare[1]
    );
    for command in COMMANDS {
        let [one, two] = medians(&|jobs| run(command, jobs).milliseconds);
        let (gain, verdict) = (one / two, report::verdict(one / two >= gain_min));
        println!(
            "| {command} | {one:.0} ms | {two:.0} ms | {gain:.2}× | ≥ {gain_min:.2}× | {verdict} | {:.1} |",
            two / bare[1]
        );
    }

    report::print_heading(
        "The whole database, evicted from the page cache.",
        "Plain read",
        "Millrace",
    );
    let paths: Vec<_> = files.into_iter().map(|it| it.0).collect();
    let evict_all = || paths.iter().for_each(|path| evict(path));
    for command in &COMMANDS[1..] {
        let turn = |_| {
            evict_all();
            let theirs = time_plain_read(&paths);
            evict_all();
            (theirs, run(command, 2))
        };
        let (theirs, ours): (_, Vec<_>) = (0..TURNS).map(turn).unzip();
        report::print_row(
            command,
            &Measurement::new(&ours, theirs, None),
            Target::Within(1.25),
            PEAK_BYTES_MAX,
        );
    }
}
