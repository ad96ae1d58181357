//! `scan` gives the server's rows, or refuses.

mod c_utf8;
mod cases;
mod damage;
mod encodings;
mod indexes;
mod oracle;
mod other_servers;
mod plans;
mod refusals;
mod tables;
mod types;
mod values;
