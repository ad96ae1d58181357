//! The types that are only printed, against `COPY`. The others are in `black_box/scan`.

use fastrand::Rng;
use tests::{Cluster, Installation, newest, on_every_installation, with_extensions, workload};

use crate::support::{assert_same, copy, difference, pick, quote};

const DEFINITIONS: &str = r#"
    CREATE EXTENSION citext; CREATE EXTENSION hstore; CREATE EXTENSION ltree;
    CREATE ROLE "odd ""role"; CREATE ROLE "Plain_1"; CREATE SCHEMA "Other";
    CREATE TABLE "Other"."select" (); CREATE TABLE public.pg_class ();
    CREATE FUNCTION public.lower(text) RETURNS int LANGUAGE sql AS 'SELECT 1';
    CREATE FUNCTION "Other".f(int[], varchar) RETURNS int LANGUAGE sql AS 'SELECT 1';
    CREATE TYPE public.int4 AS ENUM ();
    CREATE TYPE pair AS (a smallint, gone text, b text, c float8);
    ALTER TYPE pair DROP ATTRIBUTE gone;
    CREATE TYPE nest AS (p pair, ps pair[], r numrange);
    CREATE TYPE words AS RANGE (subtype = text, multirange_type_name = manywords);
    CREATE TYPE smallrange AS RANGE (subtype = int2);
    CREATE DOMAIN frame AS box;
    CREATE TABLE correlated AS SELECT g % 7 AS a, g % 14 AS b, g % 3 AS c FROM generate_series(1, 500) g;
    CREATE STATISTICS together ON a, b, c FROM correlated; ANALYZE correlated;
"#;

/// A grammar of values: each `<name>` is one of that rule's choices. `#` is a float, `%` a small number, `~` a word.
#[rustfmt::skip]
const RULES: &[(&str, &str)] = &[
    ("point", "(#,#)"), ("lseg", "[(#,#),(#,#)]"), ("box", "(#,#),(#,#)"), ("frame", "(#,#),(#,#)"), ("line", "{1.%,#,#}"),
    ("circle", "<(#,#),%>"), ("path", "[<points>]¦(<points>)"), ("polygon", "(<points>)"), ("points", "(#,#)¦(#,#),<points>¦(#,#),<points>"),
    ("money", "%.%¦-%%%%%%¦0¦-0.01¦92233720368547758.07¦-92233720368547758.08"),
    ("timetz", "01:02:03.%+05:30¦24:00-15:59:59¦00:00+00¦12:00-00:00:01¦23:59:59.999999+15¦10:00-03"),
    ("varbit", "¦0<varbit>¦1<varbit>¦10110<varbit>"), ("bit(9)", "000000001¦101010101¦100000000"),
    ("macaddr", "08:00:2b:01:02:ff¦00:00:00:00:00:00"), ("macaddr8", "08:00:2b:01:02:03:04:a5¦08:00:2b:01:02:03"),
    ("tid", "(%%%,%)¦(4294967295,65535)"), ("cid", "1%¦4294967295"), ("xid8", "1%%%%%%%¦18446744073709551615"), ("pg_lsn", "%/%A%¦0/0¦FFFFFFFF/FFFFFFFF"),
    ("pg_snapshot", "10:20:¦10:9000000000:11,15,5000000000"), ("txid_snapshot", "3:3:¦10:20:10,19"),
    ("int2vector", "¦% -%¦1"), ("oidvector", "¦1% 4294967295"), ("refcursor", "~"), ("citext", "~¦Ab~"),
    ("xml", "¦~¦<a b=\"~\">~</a>¦ \n<a/>¦<?xml version=\"1.0\"?>\n<a/>¦<?xml version='1.1' encoding='UTF-8' ?><a/>¦\
        <?xml version=\"1.0\"  standalone = \"no\"?>\n<a/>¦<?xml-stylesheet x?><a/>"),
    ("aclitem", "=r/postgres¦\"odd \"\"role\"=a*rw*dDxt/Plain_1¦Plain_1=XUC*Tc/postgres¦postgres=/postgres"),
    ("tsvector", "¦<lexeme> <tsvector>¦<lexeme>:1%A,2%,300B,16383C <tsvector>¦<lexeme>:1% <tsvector>"),
    ("lexeme", "'x~'¦'it''s'¦'back\\\\slash'¦a¦bc"),
    ("tsquery", "¦<query>¦<query>¦<query>"),
    ("query", "<lexeme>¦<lexeme>:*¦<lexeme>:AC¦<lexeme>:*BD¦<lexeme>¦!<query>¦(<query> & <query>)¦(<query> | <query>)¦(<query> <-> <query>)¦(<query> <%> <query>)"),
    ("jsonpath", "<value>¦strict <value>¦<test>"),
    ("value", "$<steps>¦$<steps>¦$\"v~\"<steps>¦1.%¦\"a\\n~\"<steps>¦null¦true¦(1%)<steps>¦(<value> + <value>)<steps>¦(<value> * <value>)¦-(<value>)¦<value> - <value>¦(+$ / 2)<steps>"),
    ("steps", "¦¦¦.a<steps>¦.\"b~\"<steps>¦[*]<steps>¦.*<steps>¦[1, 2 to last, $.i + 1]¦.**<steps>¦.**{2}¦.**{1 to last}¦.**{last}¦.**{last to 2}¦? (<test>)<steps>¦\
        .type()¦.size()¦.abs()¦.floor()¦.ceiling()¦.double()¦.keyvalue()¦.datetime()¦.datetime(\"YY\")"),
    ("test", "$ == 1¦<value> == 1¦$ != <value>¦$ <= 1¦$ >= 1¦$ > 2¦$ < 2¦exists (<value>)¦!(<test>)¦(<test>) is unknown¦(<test> && <test>)¦(<test> || $ == 2)¦\
        $ starts with \"a\"¦<value> like_regex \"^a\"¦$ like_regex \"b\" flag \"isq\""),
    ("hstore", "¦\"~\"=>\"~\",<hstore>¦\"a\\\"\\\\\"=>NULL,<hstore>¦k%=>\"\",<hstore>"), ("ltree", "¦<labels>¦<labels>"), ("labels", "a¦Top_%.<labels>¦sixsix.<labels>"),
    ("int4range", "empty¦(,)¦[-%,1%%]¦(,%]¦(%,)"), ("int8range", "empty¦[-%,9000000000)¦(,%)"), ("numrange", "empty¦(-%.%,1e%]¦[%,NaN]¦(,1e1000)"),
    ("smallrange", "[-%,%]¦(,%)"), ("daterange", "[2020-01-01,infinity]¦(0001-01-01 BC,)"), ("tsrange", "[2020-01-01,2021-01-01 10:00)¦(,)"),
    ("tstzrange", "[-infinity,2021-01-01 10:00+02]"), ("words", "[\"\",\"z~\"]¦(,\"a\"\"\\\\(,\")¦[a,z<long>)"), ("long", "<ten><ten><ten>"), ("ten", "~ abcdefghijklmnopqrstuvwxyz abcdefghijklmnopqrstuvwxyz"),
    ("int4multirange", "{}¦{<int4range>}¦{(,-5),[1,2],[4,5],[7,8],[10,11],[20,2%%)}"), ("int8multirange", "{[1,2]}¦{(,0),[2,3],[5,6]}¦{[1,2],[5,)}"),
    ("nummultirange", "{(,-1.%],[0,0.5],[1,1e%]}¦{<numrange>}"), ("datemultirange", "{<daterange>}"), ("tsmultirange", "{<tsrange>}"),
    ("tstzmultirange", "{<tstzrange>,[2030-01-01,)}"), ("smallmultirange", "{(,-1),[1,2],[5,)}¦{[1,2]}"), ("manywords", "{[a,b],[c,c<long>],[d<long>,e),[f,)}¦{<words>}"),
    ("pair", "(,,)¦(%,\"~\",#)¦(,\"\",)¦(1,\"a\"\"b\\\\\",)¦(2,<long>,NaN)"),
    ("nest", "(,,)¦(\"(1,x y,2)\",\"{\"\"(,a,)\"\",NULL}\",\"<numrange>\")¦(\"(,,)\",{},empty)"),
];

#[rustfmt::skip]
const EXTENSION_RULES: &[(&str, &str)] = &[
    ("vector", "[<floats>]"), ("halfvec", "[<floats>]¦[65504,-6e-8,0.0001]"), ("floats", "%.%¦-0,<floats>¦1e-%,<floats>¦-%%.%,<floats>"),
    ("sparsevec", "{}/1%¦{1:%.%,7:-1e-9}/1%%"),
    ("geometry", "<shape>¦SRID=4326;<shape>¦SRID=900913;<shape>"), ("geography", "POINT(1 2)¦LINESTRING Z (1 2 3,4 5 6)¦POLYGON((0 0,0 1,1 1,0 0))¦MULTIPOINT(1 2,3 4,5 6)¦POINT EMPTY"),
    ("shape", "<flat>¦<flat>¦POINT Z (% % %)¦POINT M (% % %)¦POINT ZM EMPTY¦LINESTRING ZM (% % % %,% % % %,1 2 3 4)¦TRIANGLE((0 0,0 1,1 1,0 0))¦TRIANGLE EMPTY¦\
        TIN(((0 0 0,0 0 1,0 1 0,0 0 0)))¦POLYHEDRALSURFACE(((0 0 0,0 0 1,0 1 0,0 0 0)))¦CIRCULARSTRING(0 0,1 1,2 0)¦COMPOUNDCURVE(CIRCULARSTRING(0 0,1 1,2 0),(2 0,3 3))¦\
        CURVEPOLYGON(CIRCULARSTRING(0 0,4 0,4 4,0 4,0 0))¦MULTICURVE((0 0,5 5))¦MULTISURFACE(((0 0,0 1,1 1,0 0)))"),
    ("flat", "POINT(% -%.%)¦POINT EMPTY¦LINESTRING EMPTY¦POLYGON EMPTY¦LINESTRING(% %,% %,% %)¦POLYGON((0 0,0 %,% 1,0 0))¦POLYGON((0 0,0 9,9 9,0 0),(1 2,1 3,2 3,1 2))¦\
        MULTIPOINT(1 2,EMPTY)¦MULTILINESTRING((1 2,3 4))¦MULTIPOLYGON(((0 0,0 1,1 1,0 0)))¦GEOMETRYCOLLECTION EMPTY¦GEOMETRYCOLLECTION(<flat>,<flat>)"),
];

/// The rules that are parts of values.
const PARTS: [&str; 12] = [
    "points", "lexeme", "query", "value", "steps", "test", "labels", "long", "ten", "floats",
    "shape", "flat",
];

/// The types whose values come from the catalogs, with their source.
#[rustfmt::skip]
const SELECTED: &[(&str, &str)] = &[
    ("regproc", "oid FROM pg_proc"), ("regprocedure", "oid FROM pg_proc"), ("regoper", "oid FROM pg_operator"), ("regoperator", "oid FROM pg_operator"),
    ("regclass", "oid FROM pg_catalog.pg_class"), ("regtype", "oid FROM pg_type"), ("regconfig", "oid FROM pg_ts_config"), ("regdictionary", "oid FROM pg_ts_dict"),
    ("regnamespace", "oid FROM pg_namespace"), ("regrole", "oid FROM pg_authid"), ("regcollation", "oid FROM pg_collation"),
    ("pg_node_tree", "ev_action FROM (SELECT ev_action FROM pg_rewrite LIMIT 3) it"), ("pg_ndistinct", "stxdndistinct FROM pg_statistic_ext_data"),
    ("pg_dependencies", "stxddependencies FROM pg_statistic_ext_data"), ("pg_mcv_list", "stxdmcv FROM pg_statistic_ext_data"),
];

fn expand(pattern: &str, rules: &[(&str, &str)], random: &mut Rng, depth: u32) -> String {
    let (mut text, mut rest) = (String::new(), pattern);
    while let Some(first) = rest.chars().next() {
        if let Some((name, choices)) = rules
            .iter()
            .find(|it| rest.starts_with(&format!("<{}>", it.0)))
        {
            let choice = if depth > 6 {
                choices.split('¦').next().unwrap()
            } else {
                pick(random, choices)
            };
            text += &expand(choice, rules, random, depth + 1);
            rest = &rest[name.len() + 2..];
            continue;
        }
        match first {
            '#' if random.bool() => text += pick(random, "0¦-0¦1e300¦0.1¦1e-7¦123456789012345680"),
            '#' => text += &(random.f64() * 200.0 - 100.0).to_string(),
            '%' => text += &random.u8(1..10).to_string(),
            '~' => text += pick(random, "¦a¦é表¦two words¦NULL¦{;}"),
            _ => text.push(first),
        }
        rest = &rest[first.len_utf8()..];
    }
    text
}

/// Makes a table for each type, with a column of its arrays. Holds `scan` to `COPY` on each.
fn compare(
    installation: &'static Installation,
    script: &str,
    rules: &[(&str, &str)],
    selected: &[(&str, &str)],
) -> Cluster {
    let (cluster, mut random) = (Cluster::new(installation), workload::random(18));
    let (mut script, mut names) = (script.to_owned(), Vec::new());
    for (name, _) in rules.iter().filter(|it| !PARTS.contains(&it.0)) {
        let values: Vec<_> = (0..150)
            .map(|_| quote(&expand(&format!("<{name}>"), rules, &mut random, 0)))
            .collect();
        script += &format!(
            "CREATE TABLE \"of {name}\" AS SELECT v, ARRAY[v, NULL, lag(v) OVER ()] AS list FROM (SELECT text::{name} AS v FROM unnest(ARRAY[{}]) text) it;",
            values.join(",")
        );
        names.push(format!("\"of {name}\""));
    }
    for (name, source) in selected {
        let unknown = if name.starts_with("reg") {
            "UNION ALL VALUES (0::oid), (4000000000::oid)"
        } else {
            ""
        };
        script += &format!(
            "CREATE TABLE \"of {name}\" AS SELECT v::{name} FROM (SELECT {source} {unknown}) it (v);"
        );
        names.push(format!("\"of {name}\""));
    }
    let server = cluster.start();
    server.client().execute(&script);
    let expected = server
        .client()
        .execute_each(names.iter().map(|name| copy(name)));
    server.stop();
    let differences: Vec<_> = (names.iter().zip(expected))
        .filter_map(|(name, expected)| {
            let ours = cluster.tools("scan").argument(name).run();
            difference(&(ours.stdout + &ours.stderr), &expected, name)
        })
        .collect();
    assert!(differences.is_empty(), "{}", differences.join("\n"));
    cluster
}

#[test]
fn random_values_print_as_copy_prints_them() {
    on_every_installation(|installation| {
        let mut rules = RULES.to_vec();
        let newer = "$.bigint().boolean().date().decimal().decimal(4).decimal(4,-2).integer().number().string().time().time_tz(3).timestamp(1).timestamp_tz()¦<value>¦strict <value>¦<test>";
        rules
            .iter_mut()
            .filter(|it| it.0 == "jsonpath" && installation.major >= 17)
            .for_each(|it| it.1 = newer);
        let has_xml = Cluster::new(installation)
            .execute("SELECT setting FROM pg_config WHERE name = 'CONFIGURE'")
            .contains("libxml");
        assert!(
            has_xml || installation.major < 18,
            "{installation} lacks XML"
        );
        rules.retain(|it| it.0 != "xml" || has_xml);
        let compressed = "CREATE TABLE big (v text); INSERT INTO big VALUES (repeat('ab', 3000));";
        let selected = [SELECTED, &[("big", "big FROM big")]].concat();
        compare(
            installation,
            &format!("{DEFINITIONS} {compressed}"),
            &rules,
            &selected,
        )
        .tools("check")
        .run()
        .assert_code(0);
    });
}

#[test]
fn pgvector_and_postgis_print_as_copy_prints_them() {
    compare(
        with_extensions(),
        "CREATE EXTENSION vector; CREATE EXTENSION postgis;",
        EXTENSION_RULES,
        &[],
    );
}

/// A type that a later version adds fails here.
#[test]
fn every_storable_type_is_printed() {
    // These exist only inside indexes: no text, cast or function that SQL can call makes one.
    const OF_INDEXES: &str = "'gtsvector', 'pg_brin_bloom_summary', 'pg_brin_minmax_multi_summary'";
    on_every_installation(|installation| {
        let cluster = Cluster::new(installation);
        let columns = cluster.execute(&format!(
            "SELECT string_agg(format('%I %s', 'c' || t.oid, t.oid::regtype), ', ') FROM pg_type t LEFT JOIN pg_type e ON e.typarray = t.oid, \
             LATERAL (SELECT coalesce(e.typtype, t.typtype) AS kind, coalesce(e.typname, t.typname) AS name, coalesce(e.typrelid, t.typrelid) AS rel) it \
             WHERE kind <> 'p' AND name NOT IN ({OF_INDEXES}) AND NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = rel AND atttypid IN ('anyarray'::regtype, to_regtype('pg_statistic[]')))"
        ));
        assert!(columns.matches(',').count() > 500);
        let expected = cluster.execute(&format!(
            "CREATE TABLE everything ({columns}); {}",
            copy("everything")
        ));
        assert_same(
            &cluster.tools("scan everything").text(),
            &expected,
            "everything",
        );
    });
}

#[test]
fn unreadable_columns_are_named_together_and_can_be_excluded() {
    let cluster = Cluster::new(newest());
    cluster.execute("CREATE EXTENSION cube; CREATE EXTENSION seg; CREATE TABLE t AS SELECT 1 AS id, '(1)'::cube AS a, '1'::seg AS b");
    let refusal = cluster.tools("scan t").run();
    refusal.assert_error(
        1,
        &[
            "column a has type cube",
            "column b has type seg",
            "--exclude",
        ],
    );
    assert_eq!(cluster.tools("scan t --exclude a,b").text(), "id\n1\n");
    cluster
        .tools("scan t --exclude c")
        .run()
        .assert_error(1, &["no column c"]);
}

#[test]
fn named_zones_in_conditions_mean_what_they_mean_to_the_server() {
    let cluster = Cluster::new(newest());
    let moments = [
        "2024-07-01 12:00 Europe/Paris",
        "2024-03-31 02:30 Europe/Paris",
        "2024-10-27 02:30 europe/paris",
        "1880-01-01 America/New_York",
        "2100-07-01 00:00 Australia/Lord_Howe",
    ];
    let values: Vec<_> = moments
        .iter()
        .enumerate()
        .map(|(id, it)| format!("({id}, '{it}')"))
        .collect();
    cluster.execute(&format!(
        "CREATE TABLE t (id int, at timestamptz); INSERT INTO t VALUES {}",
        values.join(",")
    ));
    let scan = |moment: &str| {
        cluster
            .tools("scan t --columns id --where")
            .argument(format!("at = {moment}"))
    };
    for (id, moment) in moments.iter().enumerate() {
        assert_eq!(scan(moment).text(), format!("id\n{id}\n"));
    }
    for wrong in [
        "2024-07-01 12:00 Europe/Nowhere",
        "2024-07-01 12:00 CET",
        "2024-07-01 12:00+01 Europe/Paris",
    ] {
        scan(wrong).run().assert_error(1, &["cannot read"]);
    }
}
