//! `load`, from a file's bytes to the rows in the table.

use std::num::NonZeroUsize;
use std::sync::LazyLock;

use engine::{Query, ReadMode};
use formats::{CsvOptions, CsvReader, DateOrder, DecimalMark, EmptyRows, Encoding};

use super::pages::commit;
use crate::disk::{Disk, Image};
use crate::{Errors, split_variant, with_variant, workload};

pub const COLUMNS: &str = "id int4, full_name text, n numeric, f float8, d date, t timestamp, \
                           z timestamptz, b bool, u uuid, x bytea, a int4[], s text[]";

/// The reader starts with this much of a file.
const WINDOW_BYTES: usize = 1 << 20;

type Choose = fn(&mut CsvOptions);

/// Options, and a file that loads with them.
#[rustfmt::skip]
const EXAMPLES: [(Choose, &[u8]); 8] = [
    (|_| (), b"id,full_name,n,f\n1,\"a \"\"b\"\",\nc\",1.5e3,-Infinity\n,,,\n2,\"\",\"1,234.5\",(5)\n"),
    (|_| (), b"Report\r\n\r\nID; Full Name; n\r\n1 234; caf\xc3\xa9; 1.234,5\r\n12,0; x; 5-\r\n"),
    (|it| (it.date_order, it.first_year) = (Some(DateOrder::Dmy), Some(1950)), b"d\tt\n01/02/24\t31-Jan-2024 1:45 PM\n20240131\t2024-01-31T13:45:30.5\n"),
    (|it| (it.date_order, it.null_markers) = (Some(DateOrder::Mdy), vec!["N/A".into()]), b"sep=|\nd|z\nJanuary 31st, 2024|1/31/2024 13:45 -05:00\nN/A|2024-01-31 13:45Z\n"),
    (|it| it.ignore_extra_columns = true, b"b,u,x,other\rWAHR,{a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11},0x00ff,1\rno,,\\001,\r"),
    (|it| (it.decimal_mark, it.empty_rows) = (Some(DecimalMark::Point), Some(EmptyRows::Skip)), b"a,s\n\"[1, 2]\",\"[\"\"a\\n\"\", null]\"\n\"{{1},{2}}\",\"{\"\"a b\"\",c}\"\n"),
    (|it| (it.encoding, it.header_line, it.delimiter) = (Encoding::for_label(b"shift_jis").unwrap(), 2.try_into().ok(), Some(b':')), b"\x93\xfa\nid:full_name\n1:\x93\xfa\x96\x7b\n"),
    (|it| (it.decimal_mark, it.row_limit) = (Some(DecimalMark::Comma), 100.try_into().unwrap()), b"\xff\xfei\0d\0,\0n\0\n\x001\0,\x002\0\n\0"),
];

static EMPTY: LazyLock<Image> = LazyLock::new(|| {
    workload::build(|database| {
        commit(database, |writing| {
            writing.create_table("t", COLUMNS).map(drop)
        })
    })
});

pub fn examples() -> Vec<Vec<u8>> {
    let plain = (0..EXAMPLES.len()).map(|variant| with_variant(variant, EXAMPLES[variant].1));
    plain.chain([with_variant(LONG, EXAMPLES[0].1)]).collect()
}

/// The variant in which blank lines follow the first, so that the reader's first window
/// ends in the middle of the rest.
const LONG: usize = 16 * EXAMPLES.len();

/// Whatever loads must be there to read.
pub fn run(input: &[u8], errors: &mut Errors) {
    let (variant, bytes) = split_variant(input);
    let mut bytes = bytes.to_vec();
    if let (LONG, Some(end)) = (variant, bytes.iter().position(|&byte| byte == b'\n')) {
        let blank = [&[b' '; 8191][..], b"\n"]
            .concat()
            .repeat(WINDOW_BYTES / 8192);
        let skipped = end + (bytes.len() - end) / 2;
        bytes = [
            &bytes[..=end],
            &blank[skipped.min(8191)..],
            &bytes[end + 1..],
        ]
        .concat();
    }
    let mut options = CsvOptions::default();
    options.allow_missing_columns = true;
    EXAMPLES[variant % EXAMPLES.len()].0(&mut options);

    let database = workload::open(&Disk::new(EMPTY.clone()), ReadMode::Stream).unwrap();
    let transaction = database.begin_write().unwrap();
    let table = transaction.table("t").unwrap();
    let rows = CsvReader::open(std::io::Cursor::new(bytes), table.columns(), &options);
    let loaded =
        errors.note(rows.and_then(|mut rows| formats::load(&table, &mut rows, NonZeroUsize::MIN)));
    let snapshot = transaction.snapshot().unwrap();
    let found = workload::scan(snapshot.relation("t").unwrap(), &Query::new()).unwrap();
    assert_eq!(found, loaded.unwrap_or(0));
}
