//! The advice for a Millrace database, which has no SQL, as commands of this program.

use inspect::{AdviceKind, Report, is_unprintable};

pub fn reword_advice(report: &mut Report) {
    for relation in report
        .tables
        .iter_mut()
        .flat_map(|table| &mut table.relations)
    {
        for advice in relation.advice.iter_mut().chain(&mut relation.rewrite) {
            let flag = if advice.kind == AdviceKind::VacuumFull {
                " --full"
            } else {
                ""
            };
            advice.command = format!("tools vacuum{flag} {}", quoted(&relation.table));
            advice.statements = vec![advice.command.clone()];
        }
    }
}

fn quoted(name: &str) -> String {
    if name
        .chars()
        .all(|character| character.is_ascii_alphanumeric() || "._".contains(character))
    {
        return name.to_owned();
    }
    let escape = |character: char| match character {
        '\'' => r"'\''".to_owned(),
        _ if is_unprintable(character) => {
            let bytes = character.to_string().into_bytes().into_iter();
            format!(
                "'$'{}''",
                bytes
                    .map(|byte: u8| format!("\\x{byte:02x}"))
                    .collect::<String>()
            )
        }
        _ => character.to_string(),
    };
    format!("'{}'", name.chars().map(escape).collect::<String>())
}
