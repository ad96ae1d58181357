//! `report`, as people and monitoring see it.

mod coverage;
mod names;
mod orphans;
mod outputs;
mod page;
mod script;
mod support;
mod terminal;
mod troubles;
mod wraparound;
