//! `check`: nothing on healthy directories, and each kind of planted damage by relation, file and block.

mod catalogs;
mod collations;
mod coverage;
mod differential;
mod embedded;
mod healthy;
mod inconsistent;
mod indexes;
mod kinds;
mod pages;
mod rivals;
mod rows;
mod startup;
mod victim;
