//! Random schemas, with rows.

use fastrand::Rng;

use crate::support::pick;

pub const SHARED: &str = r#"
    CREATE SCHEMA "Odd ""one"; CREATE SCHEMA ext; CREATE SCHEMA unused;
    COMMENT ON SCHEMA ext IS 'it''s
for extensions';
    CREATE EXTENSION citext SCHEMA ext; CREATE EXTENSION btree_gist; CREATE EXTENSION pg_trgm SCHEMA ext; CREATE EXTENSION hstore;
    SET search_path = public, ext;
    CREATE TYPE mood AS ENUM ('ok', 'it''s'); ALTER TYPE mood ADD VALUE 'sad' BEFORE 'ok';
    CREATE COLLATION "Odd ""one".bytes (locale = 'C');
    CREATE DOMAIN positive AS numeric(9, 2) DEFAULT 1 NOT NULL CHECK (VALUE > 0);
    CREATE DOMAIN code AS varchar(8) COLLATE "C"; ALTER DOMAIN code ADD CONSTRAINT late CHECK (VALUE ~ '^[a-z]') NOT VALID;
    CREATE DOMAIN codes AS code[];
    CREATE TYPE "Odd ""one".place AS (x int, name text COLLATE "Odd ""one".bytes, m mood);
    CREATE TYPE span AS RANGE (subtype = float8, subtype_diff = float8mi);
    CREATE TYPE letters AS RANGE (subtype = text, collation = "C", multirange_type_name = ext.many);
    CREATE SEQUENCE counter AS smallint START 5 INCREMENT -1 MINVALUE -100 MAXVALUE 7 CYCLE CACHE 2; CREATE SEQUENCE idle;
    SELECT nextval('counter');
    CREATE TABLE target (id int PRIMARY KEY, a int, b text, UNIQUE (a, b) DEFERRABLE INITIALLY DEFERRED, UNIQUE (b, a) INCLUDE (id) WITH (fillfactor = 70));
    INSERT INTO target SELECT g, g, g FROM generate_series(1, 20) g;
    ALTER TABLE target CLUSTER ON target_pkey, REPLICA IDENTITY USING INDEX target_pkey, ENABLE ROW LEVEL SECURITY;
    COMMENT ON TABLE target IS 'a'; COMMENT ON COLUMN target.a IS 'b'; COMMENT ON CONSTRAINT target_pkey ON target IS 'c';
    CREATE TABLE nothing (); INSERT INTO nothing DEFAULT VALUES;
    CREATE TABLE typed OF "Odd ""one".place;
    CREATE TABLE rooms (n int, during tsrange, EXCLUDE USING gist (n WITH =, during WITH &&) WHERE (n > 0));
    CREATE TABLE holder (t target, r regclass DEFAULT 'target', m ext.many); INSERT INTO holder VALUES ((1, 2, 'x'), 'counter', '{[a,b]}');
"#;

/// A column's type, its defaults, its checks and its index keys. `@` is its name.
#[rustfmt::skip]
const COLUMNS: &[[&str; 4]] = &[
    ["int", "0¦-1¦nextval('counter')¦1 + 2 * 3¦abs(-4)¦'7'::text::int¦2.5¦extract(year from date '2020-01-01')¦(ARRAY[1,2])[1]",
        "@ BETWEEN -500 AND 9000 AND @ <> 99¦@ IN (1, @) OR true¦@ NOT IN (88, 99)¦-@ < 600 OR NOT @ > 1¦@ IS DISTINCT FROM 77¦(@ > 0) IS NOT UNKNOWN OR true¦\
         CASE @ WHEN 77 THEN false WHEN 78 THEN NULL ELSE true END¦greatest(@, 1::bigint) >= least(@, 0.5)¦nullif(@, 3) % 2 < ALL ('{5,6}')¦ROW(@, 1) IS NOT NULL OR true",
        "(@ DESC)¦(@ NULLS FIRST) WHERE @ > 0¦((@ + 1) DESC NULLS LAST)¦USING hash (@)¦USING brin (@ int4_bloom_ops (false_positive_rate = 0.1)) WITH (pages_per_range = 2)¦(@ oid_ops)"],
    ["text", "'it''s \\ \t'¦E'a\\nb\\r\\\\.'¦''¦upper('é') || 1¦current_user¦trim(both 'x' from 'xax')¦substring('abc' from 2 for 1)¦concat_ws('-', 1, NULL)¦repeat(md5('a'), 300)¦format('%s', VARIADIC ARRAY['a'])",
        "length(@) < 99999¦@ NOT LIKE 'zz%' ESCAPE '!'¦@ COLLATE \"C\" >= ''¦position('zz' in @) = 0¦coalesce(@, 'x') NOT SIMILAR TO 'q+'¦@ IS NFC NORMALIZED¦overlay(@ placing 'a' from 1) <> ''",
        "(left(@, 9) text_pattern_ops)¦(md5(@) COLLATE \"C\")¦USING gin (@ gin_trgm_ops)¦USING gin (to_tsvector('english', @))¦USING gist (@ gist_trgm_ops (siglen = 20))"],
    ["varchar(12) COLLATE \"POSIX\"", "'new'¦'abc'::char(2)¦5", "@ IN ('new', 'ab', '5')¦@::text <> ALL (ARRAY['z'::varchar]::varchar[]::text[])", "(@)¦(@ COLLATE \"default\")¦(@ bpchar_ops)¦(lower(@))"],
    ["char(3)", "'a'", "@ <> 'b'", "(@)"], ["bpchar", "'a '", "@ <> ''", "(@)"], ["\"char\"", "'x'", "@ <> 'y'", "(@)"],
    ["numeric(7, 2)", "0¦1.50¦-1e3¦'NaN'¦1::numeric(3, 1)", "@ > -5000¦@::float4 <> 7.0", "(@)"],
    ["timestamptz(3)", "'2020-01-01'¦make_timestamptz(2020, 1, 1, 1, 1, 1)¦now()¦CURRENT_TIMESTAMP(2)¦now() + '1 day'¦LOCALTIMESTAMP¦CURRENT_DATE¦now() AT TIME ZONE 'utc'",
        "@ > '2000-01-01'¦(@, @) OVERLAPS (@, @ + make_interval(days => 1))", "(@)¦((@ AT TIME ZONE 'UTC'))¦USING brin (@)"],
    ["interval day to second(2)", "'1 day -2 hours'¦interval '1' year", "@ < '99 years'", "(@)"], ["time(0) with time zone", "'10:00+02'", "@ IS NOT NULL OR true", "(@)"],
    ["bool", "true¦false¦1 < 2", "@ IS NOT NULL OR @ IS FALSE OR true", "(@) WHERE @"], ["bit(3)", "B'101'¦5::bit(3)", "@ <> B'000'", "(@)"],
    ["int[]", "'{}'¦ARRAY[1, 2]¦ARRAY[]::int[]¦ARRAY[[1], [2]]", "cardinality(@[1:]) < 9¦@[:2] <> '{7}'¦NOT 7 = ANY (@)", "USING gin (@)¦((@[1]))"],
    ["varchar(4)[]", "ARRAY['a']¦'{b,\"c d\"}'", "@ <> '{}'", "(@)"], ["bytea", "'\\x00ff'", "@ <> ''", "(@)"], ["money", "12.5¦'1,000'", "@ > 0::money", "(@)"],
    ["jsonb", "'{\"a\": [1]}'¦jsonb_build_object('a', 1)", "@ ? 'a'¦@ @? '$.a'¦@['a'] IS NOT NULL OR true", "USING gin (@ jsonb_path_ops) WITH (fastupdate = off)¦((@ ->> 'a'))"],
    ["uuid", "gen_random_uuid()", "@ IS NULL OR true", "(@)"], ["mood", "'it''s'", "@ > 'sad'", "(@)"], ["positive", "2¦3.5::positive", "@ < 10", "(@)"], ["codes", "'{a}'", "@[1] <> 'b'", "(@)"],
    ["citext", "'Ab'", "@ OPERATOR(ext.=) 'aB'¦@ NOT IN ('d', 'c')", "(@)"], ["hstore", "'a=>1'", "@ ? 'a'", "USING gin (@)"], ["span", "'[1,2)'¦span(1, 3)", "NOT isempty(@)", "USING gist (@)"],
    ["\"Odd \"\"one\".place", "ROW(1, 'a', 'ok')¦'(2,,sad)'", "(@).x > 0", "(((@).name))"],
];

pub fn random_table(number: usize, major: u32, random: &mut Rng) -> String {
    let name = format!(
        "{}{number}\"",
        pick(random, "\"t¦\"Odd \"\"one\".\"T a.b¦ext.\"é")
    );
    let form = random.u8(..6);
    let id = pick(
        random,
        if form < 2 {
            "int NOT NULL"
        } else {
            "serial¦bigint GENERATED ALWAYS AS IDENTITY¦int GENERATED BY DEFAULT AS IDENTITY (START 3 CACHE 4)¦int CONSTRAINT named NOT NULL"
        },
    );
    let (mut items, mut after) = (
        vec!["gone int".to_owned(), format!("id {id}")],
        vec![format!("ALTER TABLE {name} DROP gone")],
    );
    for position in 0..random.usize(1..8) {
        let [value_type, default, check, key] = COLUMNS[random.usize(..COLUMNS.len())];
        let column = format!("\"{}{position}\"", pick(random, "c¦Select ¦a,\"\"b"));
        let mut maybe = |choices: &str| {
            random.bool().then(|| {
                pick(random, choices)
                    .trim()
                    .replace("@?", "\0")
                    .replace('@', &column)
                    .replace('\0', "@?")
            })
        };
        let default = maybe(default).map(|it| {
            format!(
                " DEFAULT ({it}){}",
                maybe("NOT NULL").map_or(String::new(), |it| format!(" {it}"))
            )
        });
        items.push(format!(
            "{column} {value_type}{}",
            default.unwrap_or_default()
        ));
        let validity = maybe("NOT VALID").unwrap_or_default();
        after.extend(
            maybe(check).map(|it| format!("ALTER TABLE {name} ADD CHECK ({it}) {validity}")),
        );
        // With this collation, not even pg_dump can restore a partitioned index.
        let key = if form < 2 {
            key.replace("\"default\"", "\"C\"")
        } else {
            key.to_owned()
        };
        after.extend(maybe(&key).map(|it| format!("CREATE INDEX ON {name} {it}")));
        after.extend(
            maybe("SET STATISTICS 7¦SET (n_distinct = -0.5)¦SET STORAGE PLAIN")
                .filter(|_| value_type != "text")
                .map(|it| format!("ALTER TABLE {name} ALTER {column} {it}")),
        );
    }
    let mut extras = "PRIMARY KEY (id)¦UNIQUE (id)¦twice int GENERATED ALWAYS AS (id * 2) STORED¦note text COMPRESSION pglz¦\
        FOREIGN KEY (id) REFERENCES target MATCH FULL ON UPDATE CASCADE ON DELETE RESTRICT DEFERRABLE".to_owned();
    for (since, more) in [
        (
            15,
            "¦UNIQUE NULLS NOT DISTINCT (id)¦rounded numeric(5, -2)¦fa int, fb text, FOREIGN KEY (fb, fa) REFERENCES target (b, a) ON DELETE SET NULL (fa)",
        ),
        (16, "¦doc text CHECK (doc IS JSON OBJECT WITH UNIQUE KEYS)"),
        (
            18,
            "¦half int GENERATED ALWAYS AS (id / 2) VIRTUAL¦CHECK (id < 0) NOT ENFORCED¦valid daterange DEFAULT '[2020-01-01,)', UNIQUE (id, valid WITHOUT OVERLAPS)",
        ),
    ] {
        extras += if major >= since { more } else { "" };
    }
    items.extend(
        extras
            .split('¦')
            .filter(|_| random.u8(..3) == 0)
            .map(str::to_owned),
    );
    let (items, child) = (items.join(", "), |suffix: &str| {
        format!("{}_{suffix}\"", &name[..name.len() - 1])
    });
    let (a, b, c) = (child("a"), child("b"), child("c"));
    let create = match form {
        0 => format!(
            "CREATE TABLE {name} ({items}) PARTITION BY RANGE (id); CREATE TABLE {a} PARTITION OF {name} FOR VALUES FROM (MINVALUE) TO (4);
             CREATE TABLE {b} PARTITION OF {name} DEFAULT PARTITION BY HASH (id); CREATE TABLE {c} PARTITION OF {b} FOR VALUES WITH (MODULUS 1, REMAINDER 0)"
        ),
        1 => format!(
            "CREATE TABLE {name} ({items}) PARTITION BY LIST (id); CREATE TABLE {a} PARTITION OF {name} (CHECK (id <> 0)) FOR VALUES IN (-1, 3, NULL);
             CREATE TABLE {b} PARTITION OF {name} DEFAULT WITH (fillfactor = 50)"
        ),
        2 => format!(
            "CREATE TABLE {name} ({items}); CREATE TABLE {a} (own int DEFAULT 1 CHECK (own > 0) NO INHERIT) INHERITS ({name});
             ALTER TABLE {a} ALTER id SET DEFAULT 4; INSERT INTO {a} (id) VALUES (9)"
        ),
        3 => format!("CREATE UNLOGGED TABLE {name} ({items}); ALTER TABLE {name} REPLICA IDENTITY FULL"),
        _ => format!("CREATE TABLE {name} ({items}) WITH (fillfactor = 80, toast.autovacuum_enabled = off)"),
    };
    let rows = match id.starts_with("int NOT") || id.contains("named") {
        true => "(id) SELECT generate_series(1, 9)",
        false => "SELECT FROM generate_series(1, 9)",
    };
    format!(
        "{create}; {}; INSERT INTO {name} {rows};\n",
        after.join("; ")
    )
}
