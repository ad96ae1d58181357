//! `report`, as people and monitoring see it.

mod names;
mod outputs;
mod page;
mod support;
mod terminal;
mod troubles;
