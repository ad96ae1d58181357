//! `scan` gives the server's rows, or refuses.

mod cases;
mod encodings;
mod oracle;
mod plans;
mod refusals;
mod tables;
mod types;
mod values;
