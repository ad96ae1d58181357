//! Every character of the multi-byte encodings.

use tests::{Cluster, newest};

use crate::support::copy;

const CHARACTERS: &str = "
    CREATE TABLE letters (code text, letter text);
    DO $$ DECLARE code text; BEGIN
      FOR code IN SELECT prefix || to_hex(a) || to_hex(b) FROM unnest('{\"\",8f}'::text[]) prefix, generate_series(142, 254) a, generate_series(161, 254) b LOOP
        BEGIN
          PERFORM convert(decode(code, 'hex'), getdatabaseencoding(), 'UTF8');
          INSERT INTO letters VALUES (code, 'a' || convert_from(decode(code, 'hex'), getdatabaseencoding()));
        EXCEPTION WHEN untranslatable_character OR character_not_in_repertoire THEN
        END;
      END LOOP;
    END $$;";

#[test]
fn every_character_comes_out_as_the_server_converts_it() {
    let cluster = Cluster::new(newest());
    let server = cluster.start();
    let expected = ["EUC_JP", "EUC_CN", "EUC_KR", "EUC_TW"].map(|encoding| {
        server.client().execute(&format!(
            r#"CREATE DATABASE "{encoding}" ENCODING '{encoding}' TEMPLATE template0"#
        ));
        (
            encoding,
            server
                .client_of(encoding)
                .execute(&format!("{CHARACTERS} {}", copy("letters"))),
        )
    });
    server.stop();
    let mut wrong = Vec::new();
    for (encoding, expected) in &expected[..3] {
        let ours = cluster
            .tools(&format!("scan letters --salvage -d {encoding}"))
            .run()
            .stdout;
        assert!(
            expected.lines().count() > 7000 && ours.lines().count() == expected.lines().count()
        );
        wrong.extend(
            ours.lines()
                .zip(expected.lines())
                .filter(|(ours, servers)| ours != servers)
                .map(|it| {
                    format!(
                        "{encoding} {}",
                        it.1.escape_unicode()
                            .to_string()
                            .rsplit("\\u")
                            .next()
                            .unwrap()
                            .to_owned()
                            + it.1
                    )
                }),
        );
        let found = cluster.tools(&format!(
            "scan letters --columns letter --where letter=a日 -d {encoding}"
        ));
        assert_eq!(found.text(), "letter\na日\n");
    }
    assert!(
        wrong.is_empty(),
        "{} differ: {}",
        wrong.len(),
        wrong.join(" ")
    );
    cluster
        .tools("scan letters -d EUC_TW")
        .run()
        .assert_error(1, &["column letter", "EUC_TW"]);
}
