//! `--format sql`: the advice as a script for `psql -f`, which runs each statement by itself.
//!
//! A name appears only as a quoted identifier, percent-encoded in a URI, or in a comment without its line
//! breaks. So none can end a statement or start a command of psql.

use inspect::Advice;

use super::{Entry, Survey, figures, locks, rewrite_note};
use crate::output::{counted, escape_controls};

pub fn render(survey: &Survey) -> String {
    let listed = || {
        survey
            .listed()
            .iter()
            .flat_map(|entry| entry.table.advice())
    };
    let mut notes =
        vec!["Advice from Millrace. Run it with psql -f, outside a transaction.".to_owned()];
    notes.extend(survey.alarms());
    notes.extend(survey.first_steps());
    notes.extend(
        (survey.caveat.iter().chain(&survey.warnings)).map(|text| format!("Warning: {text}")),
    );
    notes.extend(survey.failures.iter().map(|text| format!("Error: {text}")));
    notes.extend(survey.omissions().iter().map(ToString::to_string));
    notes.extend(survey.verdict());
    let unlisted = survey.advice().count() - listed().count();
    if unlisted > 0 {
        notes.push(format!(
            "--top leaves out {}.",
            counted(unlisted, "command")
        ));
    }
    notes.extend(locks(survey, listed()).into_iter().map(str::to_owned));

    let mut text: String = notes.iter().map(|note| comment(note)).collect();
    text += "\\set ON_ERROR_STOP on\n\\set AUTOCOMMIT on\n";
    for (database, connection_name) in &survey.databases {
        let is_advised_here = |entry: &&Entry| entry.database == *database && entry.has_advice();
        let entries: Vec<_> = survey.listed().iter().filter(is_advised_here).collect();
        if !entries.is_empty() {
            text += &section(connection_name, &entries);
        }
    }
    text
}

/// The commands of one database.
fn section(connection_name: &[u8], entries: &[&Entry]) -> String {
    let mut text = format!("\n\\connect {}\n", connection(connection_name));
    let advice = || entries.iter().flat_map(|entry| entry.table.advice());
    // Not every database can convert from UTF-8, and only those that need not have such commands.
    if advice().any(|one| !one.command.is_ascii()) {
        text += "\\encoding UTF8\n";
    }
    for entry in entries {
        text.extend(entry.table.advice().map(command));
        text.extend(
            entry
                .rewrites()
                .map(|rewrite| comment(&rewrite_note(rewrite))),
        );
    }
    text
}

fn command(advice: &Advice) -> String {
    format!("{}  -- {}\n", advice.statements.join("\n"), figures(advice))
}

fn comment(text: &str) -> String {
    format!("-- {}\n", escape_controls(text))
}

/// The argument of `\connect` that keeps the host and the user, and changes the database.
fn connection(name: &[u8]) -> String {
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
    let spell = |byte: &u8| match is_plain(byte) {
        true => char::from(*byte).to_string(),
        false => format!("%{byte:02X}"),
    };
    let spelled: String = name.iter().map(spell).collect();
    match name.iter().all(is_plain) {
        true => spelled,
        false => format!("-reuse-previous=on postgresql:///{spelled}"),
    }
}
