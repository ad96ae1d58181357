//! `check`: nothing on healthy directories, and each kind of planted damage by relation, file and block.

mod catalogs;
mod coverage;
mod embedded;
mod healthy;
mod inconsistent;
mod indexes;
mod pages;
mod rows;
mod startup;
mod victim;
