//! What older servers, and those of other platforms, have left in the files.

use tests::{Cluster, newest};

#[test]
fn a_numeric_nan_from_before_version_9_1() {
    let cluster = Cluster::new(newest());
    let expected = cluster.execute(
        r"CREATE CAST (bytea AS numeric) WITHOUT FUNCTION;
          CREATE TABLE t AS SELECT bytes::numeric AS amount FROM
              (VALUES ('\x00c00000'::bytea), ('\x00c0'), ('\x0200000001008813')) stored (bytes);
          CREATE INDEX t_amount ON t (amount);
          COPY t TO STDOUT (FORMAT csv, HEADER)",
    );
    assert_eq!(expected, "amount\nNaN\nNaN\n1.50\n");
    assert_eq!(cluster.tools("scan t").text(), expected);
    assert_eq!(cluster.tools("scan t --sum amount").text(), "NaN\n");
    let search = "scan t --index t_amount --where amount=NaN --count";
    assert_eq!(cluster.tools(search).text(), "2\n");
    cluster.tools("check t").text();
}

/// The server builds one pair of indexes with its own function, and the other with ARM's.
#[test]
fn hash_indexes_on_char_whether_or_not_it_has_a_sign() {
    const SCRIPT: &str = r#"
        CREATE TABLE t AS SELECT (g % 256 - 128)::"char" AS c, ARRAY[(g % 256 - 128)::"char"] AS cs
            FROM generate_series(1, 2560) g;
        CREATE FUNCTION with_sign("char") RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT hashint4($1::int)';
        CREATE FUNCTION without_sign("char") RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT hashint4($1::int & 255)';
        UPDATE pg_amproc SET amproc = 'with_sign'::regproc WHERE amproc = 'hashchar'::regproc AND amproclefttype = 18;
        \c
        CREATE INDEX x86_c ON t USING hash (c);
        CREATE INDEX x86_cs ON t USING hash (cs);
        UPDATE pg_amproc SET amproc = 'without_sign'::regproc WHERE amproc = 'with_sign'::regproc;
        \c
        CREATE INDEX arm_c ON t USING hash (c);
        CREATE INDEX arm_cs ON t USING hash (cs);
    "#;
    let cluster = Cluster::new(newest());
    cluster.execute(SCRIPT);
    for platform in ["x86", "arm"] {
        for condition in [r"c=a", r"c=\351", r"cs={a}", r#"cs={"\\351"}"#] {
            let (column, _) = condition.split_once('=').unwrap();
            let scan = format!("scan t --count --index {platform}_{column} --where {condition}");
            assert_eq!(cluster.tools(&scan).text(), "10\n", "{scan}");
        }
    }
}
