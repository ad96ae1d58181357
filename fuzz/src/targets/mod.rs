//! The list of targets.

mod backups;
mod csv;
mod expressions;
mod log;
mod names;
mod pages;
mod postgres;
mod printed;
mod replay;
mod subjects;
mod values;

use crate::{Errors, Form, Target};

/// Every target.
#[rustfmt::skip]
pub static TARGETS: [Target; 24] = [
    edits("heap", pages::examples::<1>, |input, errors| pages::run(&subjects::HEAP, input, errors)),
    edits("btree", pages::examples::<2>, |input, errors| pages::run(&subjects::BTREE, input, errors)),
    edits("hash", pages::examples::<1>, |input, errors| pages::run(&subjects::HASH, input, errors)),
    edits("bloom", pages::examples::<1>, |input, errors| pages::run(&subjects::BLOOM, input, errors)),
    edits("gin", pages::examples::<2>, |input, errors| pages::run(&subjects::GIN, input, errors)),
    edits("catalog", pages::examples::<1>, |input, errors| pages::run(&subjects::CATALOG, input, errors)),
    edits("wal", log::examples, log::run),
    edits("postgres-heap", postgres::examples, postgres::heap),
    edits("postgres-indexes", postgres::examples, postgres::indexes),
    edits("postgres-catalogs", postgres::examples, postgres::catalogs),
    edits("postgres-files", postgres::examples, postgres::files),
    edits("postgres-wal", replay::reader_examples, replay::reader),
    edits("postgres-redo", replay::redo_examples, replay::redo),
    bytes("manifest", backups::manifest_examples, backups::manifest),
    edits("tar", backups::tar_examples, backups::tar),
    bytes("incremental", backups::incremental_examples, backups::incremental),
    bytes("repository", backups::repository_examples, backups::repository),
    bytes("datums", values::datum_examples, values::datums),
    bytes("literals", values::literal_examples, values::literals),
    bytes("printed", printed::examples, printed::run),
    bytes("compression", values::compression_examples, values::compression),
    bytes("expressions", expressions::examples, expressions::run),
    bytes("csv", csv::examples, csv::run),
    bytes("names", names::examples, names::run),
];

type Examples = fn() -> Vec<Vec<u8>>;
type Body = fn(&[u8], &mut Errors);

const fn edits(name: &'static str, examples: Examples, body: Body) -> Target {
    Target {
        name,
        form: Form::Edits,
        examples,
        body,
    }
}

const fn bytes(name: &'static str, examples: Examples, body: Body) -> Target {
    Target {
        name,
        form: Form::Bytes,
        examples,
        body,
    }
}
