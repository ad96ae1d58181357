//! What every command shares: arguments, names, output formats and measuring.

mod arguments;
mod formats;
mod measuring;
mod names;
#[cfg(target_os = "linux")]
mod sandbox;
