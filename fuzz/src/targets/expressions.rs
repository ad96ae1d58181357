//! The text in which the catalogs keep expressions.

use catalog::Node;

use crate::Errors;

pub fn examples() -> Vec<Vec<u8>> {
    let all = [
        "\0({OPEXPR :opno 96 :args ({VAR :varattno 1} {CONST :constlen 4 :constisnull false :constvalue 4 [ 7 0 0 0 0 0 0 0 ]})})",
        "\0{CONST :constlen -1 :name a\\ b :list (i 1 2) :none <> :constvalue 6 [ 24 0 0 0 -61 -92 ]}",
    ];
    all.map(Vec::from).into()
}

pub fn run(input: &[u8], errors: &mut Errors) {
    let node = Node::parse(&String::from_utf8_lossy(input.get(1..).unwrap_or_default()));
    if let Some(node) = errors.note(node.ok_or("the expression is malformed")) {
        node.walk(&mut |part| drop(part.datum()));
    }
}
