//! Databases that are not in UTF-8. Output and conditions are in UTF-8 all the same.

use tests::{Cluster, newest, on_every_installation};

use super::oracle::{
    Selection, ask, assert_right_or_refused, assert_same_set, assert_same_text, copy, quote,
};

/// 0 is SQL_ASCII, which is no encoding at all, and those after 34 are for clients only.
const SINGLE_BYTE_ENCODINGS: &str = "
    SELECT pg_encoding_to_char(number) FROM generate_series(1, 34) number
    WHERE pg_encoding_max_length(number) = 1";

/// Every byte that stands for a character in the database's encoding.
const LETTERS: &str = r"
    CREATE TABLE letters (code int, letter text);
    CREATE INDEX letters_btree ON letters (letter);
    CREATE INDEX letters_hash ON letters USING hash (letter);
    DO $$ BEGIN
      FOR code IN 1..255 LOOP
        BEGIN
          PERFORM convert_to(chr(code), 'UTF8');
          INSERT INTO letters VALUES (code, chr(code));
        EXCEPTION WHEN untranslatable_character THEN
        END;
      END LOOP;
    END $$";

fn create_database(encoding: &str) -> String {
    format!(r#"CREATE DATABASE "{encoding}" ENCODING '{encoding}' TEMPLATE template0"#)
}

#[test]
fn every_single_byte_encoding_comes_out_as_utf8() {
    let cluster = Cluster::new(newest());
    let server = cluster.start();
    let encodings = server.client().execute(SINGLE_BYTE_ENCODINGS);
    assert!(encodings.contains("LATIN1\n") && encodings.contains("WIN1252\n"));

    let mut cases = Vec::new();
    for encoding in encodings.lines() {
        server.client().execute(&create_database(encoding));
        let client = server.client_of(encoding);
        client.execute(LETTERS);
        // Order and hashes follow the stored bytes, not the code points.
        let letter = quote(&client.value("SELECT letter FROM letters WHERE code = 228"));
        let [equal, after] = ["=", ">"].map(|operator| {
            Selection::new("letters", "code", &[format!("letter {operator} {letter}")])
        });
        let expected = ask(&client, [copy("letters"), equal.copy(), after.copy()]);
        cases.push((encoding, equal, after, expected));
    }
    server.stop();

    for (encoding, equal, after, expected) in cases {
        let ours = cluster.tools(&format!("scan letters -d {encoding}")).text();
        assert_same_text(&ours, &expected[0], encoding);
        for (selection, plan, expected) in [
            (&equal, "--index letters_hash", &expected[1]),
            (&after, "--index letters_btree", &expected[2]),
            (&after, "", &expected[2]),
        ] {
            let flags = format!("-d {encoding} {plan}");
            assert_same_set(&selection.scan(&cluster, &flags).run(), expected);
        }
    }
}

#[test]
fn latin1_is_converted_wherever_text_occurs() {
    const SCRIPT: &str = r#"
        CREATE TYPE size AS ENUM ('groß');
        CREATE TABLE words ("clé" text, padded char(4), label name, list text[], plain json,
                            parsed jsonb, size size, bytes bytea);
        INSERT INTO words VALUES ('é', 'ü', 'ñ', '{à,"ø ø"}', '{"ç": "ÿ"}', '{"ç": "ÿ"}', 'groß', '\xe9');
        ALTER TABLE words ADD added text DEFAULT 'déjà';
    "#;
    on_every_installation(|installation| {
        let cluster = Cluster::new(installation);
        let server = cluster.start();
        server.client().execute(&create_database("LATIN1"));
        let client = server.client_of("LATIN1");
        client.execute(SCRIPT);
        let some = Selection::new("words", "clé", &["size = 'groß'", "list @> '{à}'"]);
        let expected = ask(&client, [copy("words"), some.copy()]);
        server.stop();

        assert_same_text(&cluster.tools("scan words").text(), &expected[0], "words");
        assert_same_set(&some.scan(&cluster, "").run(), &expected[1]);
    });
}

#[test]
fn a_multibyte_encoding_is_never_printed_wrongly() {
    let cluster = Cluster::new(newest());
    let server = cluster.start();
    server.client().execute(&create_database("EUC_JP"));
    let script = format!(
        "CREATE TABLE words AS SELECT '日本語' AS word; {}",
        copy("words")
    );
    let expected = server.client_of("EUC_JP").execute(&script);
    server.stop();

    assert_right_or_refused(&cluster.tools("scan words").run(), &expected, &["EUC_JP"]);
}
