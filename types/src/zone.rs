//! Named time zones, from this machine's database of them.

/// Splits `2024-01-31 13:45 Europe/Paris`. A name needs a slash: a server takes `CET` for a fixed offset, and what it
/// takes `IST` for is one of its settings.
pub(crate) fn split_name(text: &[u8]) -> Option<(&[u8], &str)> {
    if !text.contains(&b'/') {
        return None;
    }
    let (local, name) = str::from_utf8(text).ok()?.rsplit_once(' ')?;
    let has_offset = local
        .get(11..)
        .is_some_and(|time| time.contains(|it: char| "+-".contains(it) || it.is_alphabetic()));
    (!has_offset).then_some((local.as_bytes(), name))
}

/// The microseconds by which a zone is ahead of UTC when its clocks show `local`. Where they jump, a server takes the
/// lesser offset.
#[cfg(feature = "time-zones")]
pub(crate) fn offset_at(name: &str, local: i64) -> Option<i64> {
    use crate::datetime::{EPOCH_AFTER_UNIX, SECOND};
    use jiff::tz::{AmbiguousOffset, Offset, TimeZone};

    let clock = Offset::UTC
        .to_datetime(jiff::Timestamp::from_microsecond(local.checked_add(EPOCH_AFTER_UNIX)?).ok()?);
    let offset = match TimeZone::get(name)
        .ok()?
        .to_ambiguous_timestamp(clock)
        .offset()
    {
        AmbiguousOffset::Unambiguous { offset } => offset,
        AmbiguousOffset::Gap { before, after } | AmbiguousOffset::Fold { before, after } => {
            before.min(after)
        }
    };
    Some(i64::from(offset.seconds()) * SECOND)
}

/// No zone is known without the feature `time-zones`.
#[cfg(not(feature = "time-zones"))]
pub(crate) fn offset_at(_: &str, _: i64) -> Option<i64> {
    None
}
