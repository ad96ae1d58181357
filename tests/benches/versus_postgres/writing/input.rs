//! The CSV file that both sides load.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use fastrand::Rng;
use tests::give_to_server_user;

/// A file of rows, which is the same in every run.
pub struct Input {
    /// Where it is.
    pub path: PathBuf,
    /// How many rows it has.
    pub rows: u32,
}

impl Input {
    /// Writes the ids below `rows` in shuffled order. Each has a random `a` below 1,000, a short
    /// name, and two tags: one of 100 common ones and one of 1,000 rarer ones.
    pub fn generate(folder: &Path, rows: u32) -> Self {
        eprintln!("generating {rows} rows");
        let path: PathBuf = folder.join("items.csv");
        let mut file: BufWriter<File> = BufWriter::new(File::create(&path).unwrap());
        let mut random: Rng = Rng::with_seed(1);
        writeln!(file, "id,a,name,tags").unwrap();
        for id in shuffled(rows) {
            let a: u32 = random.u32(..1000);
            let (common, rare): (u32, u32) = (random.u32(..100), random.u32(100..1100));
            writeln!(file, "{id},{a},item {id},\"{{{common},{rare}}}\"").unwrap();
        }
        file.flush().unwrap();
        give_to_server_user(&path);
        Self { path, rows }
    }
}

/// The numbers below `count`, shuffled without a list of them, because a child's peak memory starts
/// from its parent's. Each step of `scramble` maps the numbers of so many bits onto themselves.
fn shuffled(count: u32) -> impl Iterator<Item = u32> {
    let mask: u32 = count.next_power_of_two() - 1;
    let scramble = move |mut number: u32| {
        for _ in 0..3 {
            number = number.wrapping_mul(0x9e37_79b1).wrapping_add(1) & mask;
            number ^= number >> (mask.count_ones() / 2 + 1);
        }
        number
    };
    (0..=mask)
        .map(scramble)
        .filter(move |&number| number < count)
}
