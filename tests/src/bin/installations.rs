//! Prints the major version of each usable PostgreSQL installation, one per line.
//!
//! `tests/run` asks this program, so that the script and the tests never disagree about what is
//! installed.

fn main() {
    for installation in tests::installations() {
        println!("{}", installation.major);
    }
}
