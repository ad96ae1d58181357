//! Compares text and changes its case with this machine's own libraries, as a PostgreSQL server here would.
//!
//! Another implementation would order some text differently, so there is none in here. ICU is looked for when it is first
//! needed, and so is not needed in order to build or to run.
//!
//! ```
//! use collation::Locale;
//!
//! match Locale::of_icu("sv", None) {
//!     Some(swedish) => assert!(swedish.compare("öl".as_bytes(), b"zebra").is_gt()),
//!     None => println!("this machine has no ICU"),
//! }
//! ```

#![expect(unsafe_code, reason = "both libraries are in C")]

#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod glibc;
mod icu;

use std::cmp::Ordering;
use std::fmt::Debug;

/// The case that letters are given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Case {
    /// As by `lower`.
    Lower,
    /// As by `upper`.
    Upper,
}

trait Library: Debug + Send + Sync {
    fn compare(&self, left: &[u8], right: &[u8]) -> Ordering;

    fn change_case(&self, text: &str, case: Case) -> Option<String>;

    fn version(&self) -> String;
}

/// One language's rules, in one library.
#[derive(Debug)]
pub struct Locale(Box<dyn Library>);

impl Locale {
    /// That of the C library with these names for the order and for the kinds of character. `None` if either is not
    /// installed, or if the library is not glibc.
    #[cfg_attr(
        not(all(target_os = "linux", target_env = "gnu")),
        expect(unused_variables)
    )]
    pub fn of_libc(order: &str, characters: &str) -> Option<Self> {
        #[cfg(all(target_os = "linux", target_env = "gnu"))]
        return Some(Self(Box::new(glibc::Glibc::open(order, characters)?)));
        #[cfg(not(all(target_os = "linux", target_env = "gnu")))]
        None
    }

    /// That of the newest ICU that is installed, with some more `rules`.
    pub fn of_icu(name: &str, rules: Option<&str>) -> Option<Self> {
        Some(Self(Box::new(icu::Collator::open(name, rules)?)))
    }

    /// Compares text that is in the locale's own encoding, which for ICU is UTF-8. Different text can be equal.
    pub fn compare(&self, left: &[u8], right: &[u8]) -> Ordering {
        self.0.compare(left, right)
    }

    /// `text` in one case. `None` if the library fails.
    pub fn change_case(&self, text: &str, case: Case) -> Option<String> {
        self.0.change_case(text, case)
    }

    /// What a server here would record as the collation's version.
    pub fn version(&self) -> String {
        self.0.version()
    }
}
