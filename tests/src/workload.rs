//! Scripts that make a server write every kind of record.

use fastrand::Rng;

/// A table under every kind of index, and some others.
pub const SCHEMA: &str = "
    CREATE EXTENSION pgstattuple; CREATE EXTENSION bloom;
    CREATE TABLE items (id int PRIMARY KEY, kind int, word text, tags int[], place point, note text, n int DEFAULT 0)
        WITH (fillfactor = 80);
    CREATE INDEX items_kind ON items (kind);
    CREATE INDEX items_word ON items (word);
    CREATE INDEX items_hash ON items USING hash (kind);
    CREATE INDEX items_bloom ON items USING bloom (id, kind);
    CREATE INDEX items_gin ON items USING gin (tags) WITH (gin_pending_list_limit = 64);
    CREATE INDEX items_gist ON items USING gist (place);
    CREATE INDEX items_quad ON items USING spgist (place);
    CREATE INDEX items_radix ON items USING spgist (word);
    CREATE INDEX items_brin ON items USING brin (id, word) WITH (pages_per_range = 1);
    CREATE TABLE parts (id serial, side int) PARTITION BY LIST (side);
    CREATE TABLE parts_0 PARTITION OF parts FOR VALUES IN (0);
    CREATE TABLE parts_1 PARTITION OF parts FOR VALUES IN (1);
    CREATE TABLE scratch (id int, note text);
    CREATE UNLOGGED TABLE fleeting (id int PRIMARY KEY);
    CREATE FUNCTION add_items(first int, count int) RETURNS void LANGUAGE sql AS $$
        INSERT INTO items SELECT g, g % 13, CASE WHEN g % 50 > 0 THEN repeat('w', g % 40) || md5(g::text) END,
            ARRAY[g % 3, g % 101, g], point(g % 97, hashint4(g) % 1000),
            CASE WHEN g % 200 = 0 THEN (SELECT string_agg(md5((g + h)::text), '') FROM generate_series(1, 200) h) END
        FROM generate_series(first, first + count) g ON CONFLICT (id) DO UPDATE SET n = items.n + 1 $$;
    SELECT add_items(0, 1500);
";

/// Its tables, each with the columns that can be printed.
pub const TABLES: [(&str, &str); 4] = [
    ("items", "id,kind,word,tags,note,n"),
    ("parts", "id,side"),
    ("scratch", "id,note"),
    ("fleeting", "id"),
];

/// Some statements of every sort, which can follow [`SCHEMA`] in any number.
pub fn statements(random: &mut Rng, count: usize) -> String {
    let mut script = String::new();
    for _ in 0..count {
        let (first, span, name) = (random.u32(..4000), random.u32(1..600), random.u32(..));
        let range = format!("id BETWEEN {first} AND {}", first + span);
        script += &match random.u32(..24) {
            0..4 => format!("SELECT add_items({first}, {span})"),
            4 | 5 => format!("UPDATE items SET n = n + 1 WHERE {range}"),
            6 => format!("UPDATE items SET kind = kind + 1, word = word || 'x', tags = tags || 7 WHERE {range}"),
            7 | 8 => format!("DELETE FROM items WHERE {range}"),
            9 => format!("DELETE FROM items WHERE id > {first}; VACUUM items"),
            10 | 11 => format!("VACUUM {} items", ["", "FREEZE", "ANALYZE"][random.usize(..3)]),
            12 => format!("BEGIN; SELECT add_items({first}, {span}); ROLLBACK"),
            13 => format!(
                "BEGIN; SELECT FROM items WHERE {range} FOR KEY SHARE; SAVEPOINT a; UPDATE items SET n = 5 WHERE {range};
                 SAVEPOINT b; DELETE FROM items WHERE id = {first}; ROLLBACK TO b; COMMIT"
            ),
            14 => format!("INSERT INTO parts (side) SELECT g % 2 FROM generate_series(1, {span}) g; UPDATE parts SET side = 1 - side WHERE id % 9 = 0"),
            15 => format!("COPY scratch (id) FROM PROGRAM 'seq {}'", 10 * span),
            16 => "BEGIN; TRUNCATE scratch; COPY scratch (id) FROM PROGRAM 'seq 700' (FREEZE); COMMIT".to_owned(),
            17 => format!("DELETE FROM scratch WHERE id > {span}; VACUUM scratch"),
            18 => format!("CREATE TABLE t{name} AS SELECT * FROM items WHERE {range}; CREATE INDEX ON t{name} USING hash (id); DROP TABLE IF EXISTS old; ALTER TABLE t{name} RENAME TO old"),
            19 => ["VACUUM FULL pg_class", "VACUUM FULL scratch", "REINDEX INDEX items_kind"][random.usize(..3)].to_owned(),
            20 => format!(
                "BEGIN; INSERT INTO scratch VALUES ({span}, 'prepared'); PREPARE TRANSACTION 'p'; {} PREPARED 'p'",
                ["COMMIT", "ROLLBACK"][random.usize(..2)]
            ),
            21 => format!("INSERT INTO fleeting SELECT generate_series({first}, {first} + {span}) ON CONFLICT DO NOTHING"),
            22 => "SET enable_seqscan = off; SET enable_bitmapscan = off; SELECT count(note) FROM items WHERE kind = 3;
                   SELECT count(note) FROM items WHERE place <@ box '0,-1000,99,1000'; RESET ALL".to_owned(),
            _ => "SELECT count(*) FROM items".to_owned(),
        };
        script += ";\n";
    }
    script
}

/// What random statements seldom reach.
pub const RARE_RECORDS: &str = include_str!("../cases/rare_records.sql");

/// The random numbers of the test with this `salt`, which `MILLRACE_SEED` moves on.
pub fn random(salt: u32) -> Rng {
    let seed = std::env::var("MILLRACE_SEED").map_or(0, |seed| seed.parse::<u64>().unwrap());
    Rng::with_seed(seed << 32 | u64::from(salt))
}
