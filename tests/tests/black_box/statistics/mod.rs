//! The statistics commands give the server's figures.

mod bloom;
mod cases;
mod churn;
mod segments;
mod settings;
mod wraparound;
