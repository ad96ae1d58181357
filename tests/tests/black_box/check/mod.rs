//! `check`: nothing on healthy directories, and each kind of planted damage by relation, file and block.

mod catalogs;
mod embedded;
mod healthy;
mod inconsistent;
mod indexes;
mod pages;
mod rows;
mod victim;
