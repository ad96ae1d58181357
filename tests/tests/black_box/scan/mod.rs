//! `scan` gives the server's rows, or refuses.

mod cases;
mod damage;
mod encodings;
mod indexes;
mod oracle;
mod plans;
mod refusals;
mod tables;
mod types;
mod values;
