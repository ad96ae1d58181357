//! The same rows, saved in many ways.

use std::fs::File;

use tests::temporary_file;

use super::{database, load, scan};

const COLUMNS: &str = "id int4, full_name text, price numeric, born date, active bool";
const ROWS: &str = "id,full_name,price,born,active\n\
                    1,Zoë,1234.50,2024-01-31,t\n\
                    2,\"a, b\",-0.5,2023-02-01,f\n";

#[test]
fn spreadsheet_exports_give_the_same_rows() {
    let german = "sep=;\r\nKundenliste\r\n\r\nID;Full Name;Price;Born;Active\r\n\
                  1;Zoë;1.234,50;31.01.2024;WAHR\r\n2;a, b;-0,5;01.02.2023;FALSCH\r\n\r\n";
    let american = "\u{feff}Active\tBorn\tPrice\tFULL_NAME\tId\r\
                    TRUE\t1/31/2024\t1,234.50\tZoë\t1\rno\tFeb 1, 2023\t(0.5)\ta, b\t2.0";
    let files: [(&str, Vec<u8>); 4] = [
        ("", german.into()),
        ("", american.into()),
        (
            "",
            american.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        ),
        (
            "--encoding windows-1252",
            german.chars().map(|letter| letter as u8).collect(),
        ),
    ];
    for (flags, file) in files {
        let database = database(COLUMNS);
        load(&database, flags, file).assert_quiet_success();
        assert_eq!(scan(&database), ROWS);
    }
}

#[test]
fn a_dash_reads_standard_input() {
    let (database, file) = (database(COLUMNS), temporary_file(ROWS));
    let mut command = database.tools("load t -").into_command();
    let output = command
        .stdin(File::open(file.path()).unwrap())
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    assert_eq!(scan(&database), ROWS);
}

#[test]
fn a_spreadsheets_empty_rows_are_skipped_with_a_warning() {
    let database = database(COLUMNS);
    let file = format!("{ROWS},,,,\n,,,,\n").replace('\n', "\r\n");
    load(&database, "", &file)
        .assert_code(0)
        .assert_warning(&["2", "--empty-rows"]);
    load(&database, "--empty-rows skip", &file).assert_quiet_success();
    assert_eq!(database.tools("scan t --count").text(), "4\n");
}

#[test]
fn rows_are_stored_in_file_order_with_any_number_of_jobs() {
    let rows = (0..100_000u32).map(|row| format!("{},row {row}\n", row.reverse_bits()));
    let file = "id,name\n".to_owned() + &rows.collect::<String>();
    for jobs in ["--jobs 1", "--jobs 4"] {
        let database = database("id int8, name text");
        load(&database, jobs, &file).assert_quiet_success();
        assert!(scan(&database) == file, "{jobs}");
    }
}
