//! Compares rows whose order is not defined.

/// Asserts that two texts have the same lines in any order, and shows the first difference.
#[track_caller]
pub fn assert_same_set(actual: &str, expected: &str, context: &str) {
    let actual: Vec<&str> = sorted(actual);
    let expected: Vec<&str> = sorted(expected);
    let length: usize = actual.len().max(expected.len());
    if let Some(place) = (0..length).find(|&place| actual.get(place) != expected.get(place)) {
        panic!(
            "{context:.500}: {} lines, expected {}; the first difference in sorted order:\n   \
             found: {:.500}\nexpected: {:.500}",
            actual.len(),
            expected.len(),
            actual.get(place).unwrap_or(&"(none)"),
            expected.get(place).unwrap_or(&"(none)"),
        );
    }
}

fn sorted(text: &str) -> Vec<&str> {
    let mut lines: Vec<&str> = text.lines().collect();
    lines.sort_unstable();
    lines
}
