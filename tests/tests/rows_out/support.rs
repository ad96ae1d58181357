//! What these tests share.

use fastrand::Rng;

pub fn pick<'a>(random: &mut Rng, choices: &'a str) -> &'a str {
    random
        .choice(choices.split('¦').collect::<Vec<_>>())
        .unwrap()
        .trim_matches('\n')
}

pub fn quote(value: &str) -> String {
    format!("'{}'", value.replace('\'', "''"))
}

pub fn copy(source: &str) -> String {
    format!("COPY {source} TO STDOUT (FORMAT csv, HEADER)")
}

/// The first line that differs, if one does.
pub fn difference(ours: &str, servers: &str, context: &str) -> Option<String> {
    let lines = |text: &str| {
        Vec::from_iter(
            text.split('\n')
                .map(str::to_owned)
                .chain(["(end)".to_owned()]),
        )
    };
    let (ours, servers) = lines(ours)
        .into_iter()
        .zip(lines(servers))
        .find(|(ours, servers)| ours != servers)?;
    Some(format!(
        "{context}:\n  ours: {ours:.400}\nserver: {servers:.400}"
    ))
}

#[track_caller]
pub fn assert_same(ours: &str, servers: &str, context: &str) {
    if let Some(difference) = difference(ours, servers, context) {
        panic!("{difference}");
    }
}
