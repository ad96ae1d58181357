//! Fuzz targets for every parser of ours. Whatever the input, none may panic, hang, or take more than
//! [`MEMORY_BYTES_MAX`].
//!
//! A [`Target`] is written once and has two drivers:
//!
//! | Driver | Inputs | Run by |
//! |---|---|---|
//! | `libfuzzer` | Guided by coverage | `fuzz/run SECONDS [TARGET...]` |
//! | `mutate` | Seeded mutations of the examples | `cargo test -p fuzz`; `SEEDS` runs that many, and `SEED` one |
//!
//! Random bytes would never pass for a database. So the input of a target that reads files is a list
//! of edits, which are made to good files that the engine or a real server has just written. Checksums
//! are then made right again, so that the damage reaches the parsers.
//!
//! An input that finds a fault goes into `tests/found.txt`, with the error that it must now give.

#![allow(clippy::unwrap_used)]

mod disk;
mod edits;
mod mutation;
mod targets;
mod workload;

use std::alloc::System;
use std::fmt::Display;

use cap::Cap;

pub use targets::TARGETS;

/// What one input may allocate. The largest files that a target reads are a tenth of this.
pub const MEMORY_BYTES_MAX: usize = 64 << 20;

/// Past its limit an allocation fails, which aborts the process.
#[global_allocator]
static ALLOCATOR: Cap<System> = Cap::new(System, usize::MAX);

/// Some parsers, and a way to give them any bytes.
#[derive(Debug)]
pub struct Target {
    /// Its name on command lines.
    pub name: &'static str,
    form: Form,
    examples: fn() -> Vec<Vec<u8>>,
    body: fn(&[u8], &mut Errors),
}

/// What follows an input's first byte, which chooses among the target's variants.
#[derive(Clone, Copy, Debug)]
enum Form {
    /// The very bytes to parse.
    Bytes,
    /// A list of [`edits::Edit`]s.
    Edits,
}

impl Target {
    /// The target with this name.
    pub fn named(name: &str) -> Option<&'static Self> {
        TARGETS.iter().find(|target| target.name == name)
    }

    /// Inputs that give no error.
    pub fn examples(&self) -> Vec<Vec<u8>> {
        (self.examples)()
    }

    /// One of `examples`, with the damage that `seed` stands for.
    pub fn mutate(&self, examples: &[Vec<u8>], seed: u64) -> Vec<u8> {
        mutation::mutate(self.form, examples, seed)
    }

    /// Runs an input, and returns the messages of the errors that it met.
    pub fn run(&self, input: &[u8]) -> Vec<String> {
        let mut errors = Errors(Vec::new());
        within_memory_bound(|| (self.body)(input, &mut errors));
        errors.0
    }
}

/// Aborts the process if `work` allocates more than [`MEMORY_BYTES_MAX`], on any thread.
pub fn within_memory_bound(work: impl FnOnce()) {
    (ALLOCATOR.set_limit(ALLOCATOR.allocated() + MEMORY_BYTES_MAX)).unwrap();
    work();
    ALLOCATOR.set_limit(usize::MAX).unwrap();
}

/// The errors of one input. Each is formatted, since that can go wrong too.
struct Errors(Vec<String>);

impl Errors {
    fn note<T>(&mut self, result: Result<T, impl Display>) -> Option<T> {
        result.map_err(|error| self.0.push(error.to_string())).ok()
    }

    fn note_all(&mut self, errors: Vec<impl Display>) {
        self.0.extend(errors.iter().map(ToString::to_string));
    }
}

/// An input's first byte, and the rest.
fn split_variant(input: &[u8]) -> (usize, &[u8]) {
    (input.split_first()).map_or((0, input), |(&variant, rest)| (variant.into(), rest))
}

/// The inverse of [`split_variant`].
fn with_variant(variant: usize, rest: impl AsRef<[u8]>) -> Vec<u8> {
    [&[variant.try_into().unwrap()], rest.as_ref()].concat()
}

/// Reads bytes that are written as pairs of hexadecimal digits.
pub fn from_hex(hex: &str) -> Vec<u8> {
    let byte = |index| u8::from_str_radix(&hex[index..index + 2], 16).unwrap();
    (0..hex.len()).step_by(2).map(byte).collect()
}
