//! Gives libFuzzer the target that `FUZZ_TARGET` names. Without one, it lists them.
//!
//! One program serves them all, since each would take as long to link as to fuzz.

#![no_main]
#![allow(clippy::unwrap_used)]

use std::path::Path;
use std::sync::LazyLock;
use std::{env, fs, process};

use fuzz::{TARGETS, Target};

/// Mutations in the first corpus, which save libFuzzer from having to find the length of an edit.
const MUTATIONS: u64 = 64;

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let Ok(name) = env::var("FUZZ_TARGET") else {
        TARGETS
            .iter()
            .for_each(|target| println!("{}", target.name));
        process::exit(0);
    };
    Target::named(&name).expect("FUZZ_TARGET should name a target")
});

/// Running the examples builds their files, which must not count towards an input's coverage.
fn start() {
    let examples = TARGET.examples();
    examples
        .iter()
        .for_each(|example| drop(TARGET.run(example)));
    if let Some(folder) = env::var_os("FUZZ_CORPUS") {
        let mutations = (0..MUTATIONS).map(|seed| TARGET.mutate(&examples, seed));
        for (number, input) in examples.iter().cloned().chain(mutations).enumerate() {
            fs::write(Path::new(&folder).join(format!("seed-{number}")), input).unwrap();
        }
    }
}

libfuzzer_sys::fuzz_target!(init: start(), |input: &[u8]| {
    TARGET.run(input);
});
