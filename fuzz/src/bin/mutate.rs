//! Runs inputs of one target, and prints a line before each and for each of its errors.
//!
//! ```text
//! mutate TARGET CASE...     a case is `examples`, seeds as in `0..100`, or an input in hexadecimal
//! ```
//!
//! It is a program of its own so that an abort or a hang can be traced to the input that was running.

#![allow(clippy::unwrap_used)]

use std::panic::catch_unwind;
use std::process::ExitCode;

use fuzz::{Target, from_hex};

fn main() -> ExitCode {
    let mut arguments = std::env::args().skip(1);
    let target = (arguments.next().and_then(|name| Target::named(&name)))
        .expect("the first argument should name a target");
    let examples = target.examples();
    let mut exit_code = ExitCode::SUCCESS;
    let mut run = |label: &str, input: &[u8]| {
        let hex: String = input.iter().map(|byte| format!("{byte:02x}")).collect();
        println!("{label} {hex}");
        match catch_unwind(|| target.run(input)) {
            Ok(errors) => {
                (errors.iter()).for_each(|error| println!("\t{}", error.replace('\n', " ")))
            }
            Err(_) => {
                eprintln!("that was {label} {hex}");
                exit_code = ExitCode::FAILURE;
            }
        }
    };
    for case in arguments {
        if case == "examples" {
            examples.iter().for_each(|example| run("example", example));
        } else if let Some((first, end)) = case.split_once("..") {
            for seed in first.parse().unwrap()..end.parse().unwrap() {
                run(&format!("SEED={seed}"), &target.mutate(&examples, seed));
            }
        } else {
            run("input", &from_hex(&case));
        }
    }
    exit_code
}
