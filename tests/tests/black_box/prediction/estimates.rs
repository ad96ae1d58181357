//! GIN, BRIN, GiST and SP-GiST, under many operator classes and orders of rows.

use tests::{Cluster, on_every_installation};

use super::assert_predicts;

const TABLE: &str = "
    CREATE TABLE @ (id int, n int, tags int[], doc jsonb, words tsvector, name text, p point, area box, span int4range, address inet);
    CREATE INDEX @_tags ON @ USING gin (tags);
    CREATE INDEX @_doc ON @ USING gin (doc);
    CREATE INDEX @_paths ON @ USING gin (doc jsonb_path_ops);
    CREATE INDEX @_words ON @ USING gin (words);
    CREATE INDEX @_trigrams ON @ USING gin (name gin_trgm_ops);
    CREATE INDEX @_two ON @ USING gin (n, tags);
    CREATE INDEX @_minmax ON @ USING brin (id, name) WITH (pages_per_range = 1);
    CREATE INDEX @_multi ON @ USING brin (n int4_minmax_multi_ops) WITH (pages_per_range = 2);
    CREATE INDEX @_inclusion ON @ USING brin (span);
    CREATE INDEX @_points ON @ USING gist (p);
    CREATE INDEX @_boxes ON @ USING gist (area);
    CREATE INDEX @_ranges ON @ USING gist (span);
    CREATE INDEX @_numbers ON @ USING gist (n) WITH (fillfactor = 70);
    CREATE INDEX @_signatures ON @ USING gist (words);
    CREATE INDEX @_networks ON @ USING gist (address inet_ops);
    CREATE INDEX @_quad ON @ USING spgist (p);
    CREATE INDEX @_kd ON @ USING spgist (p kd_point_ops);
    CREATE INDEX @_radix ON @ USING spgist (name);
    CREATE INDEX @_sp_ranges ON @ USING spgist (span) WITH (fillfactor = 50);
    CREATE INDEX @_sp_networks ON @ USING spgist (address);
    INSERT INTO @ SELECT g, n, ARRAY[n % 10, n % 1000, n], jsonb_build_object('kind', n % 5, 'id', n),
        format('w%s x%s common', n % 3000, n % 40)::tsvector, 'user' || lpad(n::text, 7, '0'), point(n, m), box(point(n, m), point(n + 9, m + 9)),
        int4range(n, n + 50), inet '10.0.0.0' + n
    FROM generate_series(1, 20000) g, LATERAL (SELECT #N AS n, hashint4(-g) & 65535 AS m) AS made;
";

#[test]
fn estimates_are_as_close_as_they_say() {
    on_every_installation(|installation| {
        let cluster = Cluster::new(installation);
        let table = |name, number, after: &str| {
            TABLE.replace("#N", number).replace('@', name) + &after.replace('@', name)
        };
        cluster.execute(&[
            "CREATE EXTENSION pg_trgm; CREATE EXTENSION btree_gin; CREATE EXTENSION btree_gist;".to_owned(),
            table("ordered", "g", "DELETE FROM @ WHERE id % 3 = 0;"),
            table("shuffled", "hashint4(g) & 1048575", "DELETE FROM @ WHERE id % 4 > 0; VACUUM @;"),
            table("queue", "hashint4(g) & 1048575", "VACUUM @; DELETE FROM @ WHERE id < 9000; UPDATE @ SET n = n + 1 WHERE id % 5 = 0;"),
        ].concat());
        let report = assert_predicts(&cluster);
        let of = |name: &str, field: &str| report[&format!("public.{name}")][field].as_u64();
        assert_eq!(
            [
                "ordered",
                "ordered_tags",
                "ordered_minmax",
                "ordered_points",
                "ordered_quad"
            ]
            .map(|it| of(it, "error_percent")),
            [None, Some(10), Some(10), Some(25), Some(25)]
        );

        let screen = cluster.tools("report queue").text();
        assert!(
            screen.contains("public.queue_tags (gin index, estimate ±10%, ")
                && screen.contains(" pending)"),
            "{screen}"
        );
        let pending = cluster.execute("SELECT gin_clean_pending_list('queue_tags') * 8192");
        assert_eq!(
            (
                of("queue_tags", "pending_bytes"),
                of("shuffled_tags", "pending_bytes")
            ),
            (pending.trim().parse().ok(), Some(0))
        );
    });
}
