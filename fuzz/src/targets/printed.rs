//! The types that are only printed.

use std::sync::LazyLock;

use engine::value::{CompositeField, Form, Printed, Type};

use crate::{Errors, from_hex, split_variant, with_variant};

/// Lines of `type|datum`, as a server stored them.
const SERVERS_VALUES: &str = include_str!("printed.txt");

fn printed(form: Form) -> Type {
    Printed {
        name: String::new(),
        layout: Type::Text.layout(),
        delimiter: b',',
        form,
    }
    .into()
}

static TYPES: LazyLock<Vec<(Type, Vec<u8>)>> = LazyLock::new(|| {
    let field = |value_type: Type| CompositeField {
        name: String::new(),
        layout: value_type.layout(),
        value_type: Some(value_type),
        type_modifier: None,
    };
    let form_of = |name: &str| match name {
        "range" => Form::Range(Type::Numeric),
        "multirange" => Form::Multirange(Type::Numeric),
        "composite" => Form::Composite([Type::Int2, Type::Text, Type::Float8].map(field).into()),
        "aclitem" => Form::Privileges(Default::default()),
        _ => name
            .parse()
            .map_or_else(|_| Form::of_extension(name), |oid| Form::builtin(oid, 18))
            .unwrap(),
    };
    let lines = SERVERS_VALUES
        .lines()
        .filter_map(|line| line.split_once('|'));
    lines
        .map(|(name, datum)| (printed(form_of(name)), from_hex(datum)))
        .collect()
});

pub fn examples() -> Vec<Vec<u8>> {
    (TYPES
        .iter()
        .enumerate()
        .map(|(position, (_, datum))| with_variant(position, datum)))
    .collect()
}

pub fn run(input: &[u8], errors: &mut Errors) {
    let (variant, datum) = split_variant(input);
    errors.note(
        TYPES[variant % TYPES.len()]
            .0
            .write_text(datum, &mut Vec::new()),
    );
}
