//! Files that are wrong or ambiguous: the message says where and why, and nothing is loaded.

use super::{database, load, scan};

#[test]
fn an_ambiguous_file_loads_only_with_the_flag_that_its_error_names() {
    let cases: [(&[u8], &[&str], &str, &str); 6] = [
        (
            b"n,d,s\n1,01/02/2024,a\n",
            &["line 2", "column d", "01/02/2024"],
            "--date-order mdy",
            "1,2024-01-02,a",
        ),
        (
            b"n;d;s\n\n1.234;;a\n",
            &["line 3", "column n", "1.234"],
            "--decimal-comma",
            "1234,,a",
        ),
        (
            b"n,d,s\n1,,caf\xe9\n",
            &["line 2", "column s", "caf"],
            "--encoding windows-1252",
            "1,,café",
        ),
        (
            b"n,d,s\n1,NULL,a\n",
            &["line 2", "column d", "NULL"],
            "--null=NULL",
            "1,,a",
        ),
        (
            b"n,d,s,note\n1,,a,b\n",
            &["line 1", "note"],
            "--ignore-extra-columns",
            "1,,a",
        ),
        (
            b"s,n\na,1\n",
            &["line 1", "column d"],
            "--allow-missing-columns",
            "1,,a",
        ),
    ];
    for (file, words, flag, row) in cases {
        let database = database("n numeric, d date, s text");
        let advice = flag.split('=').next().unwrap();
        load(&database, "", file).assert_error(1, &[words, &[advice]].concat());
        load(&database, flag, file).assert_quiet_success();
        assert_eq!(scan(&database), format!("n,d,s\n{row}\n"));
    }
}

#[test]
fn a_fault_late_in_a_large_file_is_placed_and_leaves_nothing() {
    let database = database("id int4, name text");
    database
        .tools("create-index key --on t --using btree --columns id --unique")
        .text();
    // Each row takes two lines, so that lines and rows cannot be confused.
    let rows: String = (0..60_000).map(|id| format!("{id},\"a\nb\"\n")).collect();
    for jobs in ["--jobs 1", "--jobs 2"] {
        for (last, words) in [
            ("x7,a\n", &["line 120002", "column id", "x7"][..]),
            ("70000,\"open\n", &["line 120002", "column name", "quote"]),
            ("70000\n", &["line 120002", "fields"]),
            ("17,again\n70001,a\n", &["line 120002", "17"]),
        ] {
            load(&database, jobs, format!("id,name\n{rows}{last}")).assert_error(1, words);
            assert_eq!(scan(&database), "id,name\n");
        }
    }
}

#[test]
fn a_file_that_cannot_be_read_is_named() {
    let database = database("id int4");
    database
        .tools("load t absent.csv")
        .run()
        .assert_error(1, &["absent.csv"]);
    load(&database, "", "").assert_error(1, &["empty"]);
    load(&database, "--encoding klingon", "id\n").assert_code(2);
}
