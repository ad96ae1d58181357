//! Parsers for the values of flags.

use std::num::{NonZeroU64, NonZeroUsize};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use engine::{IoMethod, ReadMode, ReadModes};

pub const PAGE_BYTES: u64 = 8192;
const POOL_BYTES_MIN: u64 = 128 << 10;
const THREADS_MAX: usize = 1024;

/// A size such as `128MB`. As in PostgreSQL, a kilobyte is 1,024 bytes.
pub fn size(text: &str) -> Result<NonZeroU64, String> {
    let text: &str = text.trim();
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let shift: u32 = match unit.to_ascii_lowercase().as_str() {
        "" | "b" => 0,
        "k" | "kb" | "kib" => 10,
        "m" | "mb" | "mib" => 20,
        "g" | "gb" | "gib" => 30,
        "t" | "tb" | "tib" => 40,
        _ => return Err("the units are B, kB, MB, GB and TB".to_owned()),
    };
    let bytes: Option<f64> = number
        .trim()
        .parse()
        .ok()
        .map(|number: f64| number * (1_u64 << shift) as f64);
    bytes
        .filter(|&bytes: &f64| bytes < u64::MAX as f64)
        .and_then(|bytes: f64| NonZeroU64::new(bytes as u64))
        .ok_or_else(|| "expected a positive size such as 128MB".to_owned())
}

/// A pool's size. A bare number counts pages, as it does for `shared_buffers`.
pub fn pool_pages(text: &str) -> Result<usize, String> {
    let bytes: u64 = match text.trim().parse::<u64>() {
        Ok(pages) => pages.saturating_mul(PAGE_BYTES),
        Err(_) => size(text)?.get(),
    };
    if bytes < POOL_BYTES_MIN {
        return Err("the pool needs at least 128kB".to_owned());
    }
    match u32::try_from(bytes / PAGE_BYTES) {
        Ok(pages) if pages < u32::MAX => Ok(pages as usize),
        _ => Err("the pool must be smaller than 32TB".to_owned()),
    }
}

pub fn thread_count(text: &str) -> Result<NonZeroUsize, String> {
    let count: Option<NonZeroUsize> = text.parse().ok();
    count
        .filter(|count| count.get() <= THREADS_MAX)
        .ok_or_else(|| format!("expected a number from 1 to {THREADS_MAX}"))
}

pub fn io_method() -> impl TypedValueParser<Value = IoMethod> {
    PossibleValuesParser::new(IoMethod::ALL.iter().map(|method| method.name())).try_map(
        |name: String| {
            let method: Option<&IoMethod> =
                IoMethod::ALL.iter().find(|method| method.name() == name);
            method.copied().ok_or("unknown method")
        },
    )
}

/// `stream`, `block`, or a list such as `block,heap=stream`, applied from the left.
pub fn read_modes(text: &str) -> Result<ReadModes, String> {
    let mut modes: ReadModes = ReadModes::default();
    for setting in text.split(',') {
        let Some((method, mode)) = setting.split_once('=') else {
            modes = ReadModes::all(read_mode(setting)?);
            continue;
        };
        *match method.trim() {
            "heap" => &mut modes.heap,
            "nbtree" | "btree" => &mut modes.nbtree,
            "hash" => &mut modes.hash,
            "bloom" => &mut modes.bloom,
            "gin" => &mut modes.gin,
            "gist" => &mut modes.gist,
            _ => {
                return Err(
                    "the access methods are heap, nbtree, hash, bloom, gin and gist".to_owned(),
                );
            }
        } = read_mode(mode)?;
    }
    Ok(modes)
}

fn read_mode(text: &str) -> Result<ReadMode, String> {
    match text.trim() {
        "stream" => Ok(ReadMode::Stream),
        "block" => Ok(ReadMode::Block),
        _ => Err("the modes are stream and block".to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_binary() {
        assert_eq!(size("1.5 kB").unwrap().get(), 1536);
        assert_eq!(pool_pages("256kB"), Ok(32));
        assert_eq!(pool_pages("100"), Ok(100));
        for wrong in ["", "0", "-1MB", "MB", "1 parsec", "1e30TB", "99999999999TB"] {
            assert!(size(wrong).is_err(), "{wrong}");
        }
    }

    #[test]
    fn later_read_modes_override_earlier_ones() {
        let modes = read_modes("block,heap=stream").unwrap();
        assert_eq!((modes.heap, modes.gin), (ReadMode::Stream, ReadMode::Block));
        assert!(read_modes("brin=block").is_err());
    }
}
