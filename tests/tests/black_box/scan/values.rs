//! Extreme and random values of every supported type: printed, in arrays, and in conditions.

use fastrand::Rng;
use tests::{Client, Cluster, Installation, PerInstallation, on_every_installation};

use super::oracle::{
    Selection, ask, assert_right_or_refused, assert_same_set, assert_same_text, copy, quote,
};
use super::types::{DEFINITIONS, Support, TYPES, Type};
use crate::support::{pick, seeded};

const RANDOM_VALUES: usize = 400;
const CONDITIONS_PER_TYPE: usize = 8;

/// For each type, a table of values with its indexes, and a table of arrays.
fn samples(installation: &'static Installation) -> &'static Cluster {
    static CLUSTERS: PerInstallation<Cluster> = PerInstallation::new();
    CLUSTERS.get_or_build(installation, || {
        let mut random = seeded(installation.major);
        let mut script = DEFINITIONS.to_owned();
        for sampled in TYPES {
            script += &create_tables(sampled, &mut random);
        }
        if installation.major >= 17 {
            script += "INSERT INTO interval_values VALUES (-1, 'infinity'), (-2, '-infinity');";
        }
        let cluster = Cluster::new(installation);
        cluster.execute(&script);
        cluster
    })
}

/// The name of one of a type's tables.
fn table(sampled: &Type, suffix: &str) -> String {
    format!("{}_{suffix}", sampled.name.split('(').next().unwrap())
}

fn create_tables(sampled: &Type, random: &mut Rng) -> String {
    let (name, values, arrays) = (
        sampled.name,
        table(sampled, "values"),
        table(sampled, "arrays"),
    );
    let extremes = sampled
        .extremes
        .split('|')
        .map(quote)
        .chain(["NULL".to_owned()]);
    let literals = extremes.chain((0..RANDOM_VALUES).map(|_| quote(&(sampled.random)(random))));
    let rows: Vec<_> = literals
        .enumerate()
        .map(|(id, text)| format!("({id}, {text})"))
        .collect();

    // The two-byte first column makes padding matter.
    let mut script = format!(
        "CREATE TABLE {values} (id int2, sample {name});
         INSERT INTO {values} VALUES {};
         CREATE TABLE {arrays} (id int2, flat {name}[], square {name}[], shifted {name}[]);
         INSERT INTO {arrays} VALUES (-1, '{{}}', '{{NULL}}', NULL);
         INSERT INTO {arrays} (id, flat)
           SELECT id / 10, array_agg(sample) FROM {values} GROUP BY 1;
         UPDATE {arrays} SET square = ARRAY[flat[:2], flat[:2]], shifted[-2:-1] = flat[:2]
           WHERE cardinality(flat) >= 2;",
        rows.join(", ")
    );
    if sampled.support >= Support::Equated {
        script += &format!("CREATE INDEX {values}_btree ON {values} (sample);");
    }
    if sampled.support >= Support::Unordered {
        script += &format!("CREATE INDEX {values}_hash ON {values} USING hash (sample);");
    }
    script
}

#[test]
fn values_and_arrays_match_copy() {
    on_every_installation(|installation| {
        let tables: Vec<_> = TYPES
            .iter()
            .flat_map(|sampled| [table(sampled, "values"), table(sampled, "arrays")])
            .collect();
        let cluster = samples(installation);
        let expected = ask(
            &cluster.copy().start().client(),
            tables.iter().map(|name| copy(name)),
        );

        for (name, expected) in tables.iter().zip(expected) {
            assert_same_text(
                &cluster.tools("scan").argument(name).text(),
                &expected,
                name,
            );
        }
    });
}

#[test]
fn conditions_on_every_type_match() {
    on_every_installation(|installation| {
        let cluster = samples(installation);
        let served = cluster.copy();
        let server = served.start();
        let mut random = seeded(installation.major);

        for sampled in TYPES
            .iter()
            .filter(|sampled| sampled.support > Support::Incomparable)
        {
            let selections = random_selections(&server.client(), sampled, &mut random);
            let expected = ask(&server.client(), selections.iter().map(Selection::copy));
            for (selection, expected) in selections.iter().zip(expected) {
                assert_plans_match(cluster, sampled.support, selection, &expected);
            }
        }
    });
}

/// Compares the column with values that it holds, as the server prints them.
fn random_selections(client: &Client<'_>, sampled: &Type, random: &mut Rng) -> Vec<Selection> {
    let values = table(sampled, "values");
    // Unlike a cast, `format` uses the output function. The longest numerics fit in no argument.
    let printed = client.rows(&format!(
        "SELECT format('%s', sample) AS text FROM {values}
         WHERE sample IS NOT NULL AND length(sample::text) < 1000"
    ));
    let extremes = sampled.extremes.split('|').count().min(printed.len());

    let selection = |number: usize| {
        let candidates = if random.bool() {
            extremes
        } else {
            printed.len()
        };
        let value = printed[random.usize(..candidates)]["text"]
            .as_str()
            .unwrap();
        let is_equality = number.is_multiple_of(2) || sampled.support == Support::Unordered;
        let operator = if is_equality {
            "="
        } else {
            pick(random, &["<", "<=", ">", ">="])
        };
        Selection::new(
            &values,
            "id",
            &[format!("sample {operator} {}", quote(value))],
        )
    };
    (0..CONDITIONS_PER_TYPE).map(selection).collect()
}

fn assert_plans_match(cluster: &Cluster, support: Support, selection: &Selection, expected: &str) {
    let values = &selection.table;
    let is_equality = selection.conditions[0].starts_with("sample = ");
    let is_supported = is_equality || support != Support::Equated;
    let mut plans = vec![(String::new(), is_supported)];
    if support >= Support::Equated {
        plans.push((format!("--index {values}_btree"), is_supported));
    }
    if is_equality {
        let is_required = matches!(support, Support::Equated | Support::Hashed);
        plans.push((format!("--index {values}_hash"), is_required));
    }

    for (flags, is_required) in plans {
        let outcome = selection.scan(cluster, &flags).run();
        if is_required {
            assert_same_set(&outcome, expected);
        } else {
            assert_right_or_refused(&outcome, expected, &["sample", values]);
        }
    }
}

#[test]
fn sums_are_exact() {
    on_every_installation(|installation| {
        let selections = [
            Selection::new("int2_values", "sample", &["sample > 0"]),
            Selection::new("int4_values", "sample", &["sample < 0"]),
            Selection::new("int8_values", "sample", &["sample > 0"]),
            Selection::new("int8_values", "sample", &["sample is null"]),
            Selection::new("int8_values", "sample", &["id < 0"]),
            Selection::new("price_values", "sample", &["sample < 'NaN'"]),
            Selection::new("numeric_values", "sample", &["id > 30"]),
            Selection::new("numeric_values", "sample", &["id > 4"]),
            Selection::new("numeric_values", "sample", &["id > 3"]),
            Selection::new("numeric_values", "sample", &["id > 2"]),
        ];
        let cluster = samples(installation);
        let queries = selections
            .iter()
            .map(|selection| selection.select("sum(sample)"));
        let expected = ask(&cluster.copy().start().client(), queries);

        for (selection, expected) in selections.iter().zip(expected) {
            let ours = selection.filter(cluster, "--sum sample").text();
            assert_same_text(&ours, &expected, &format!("{selection:?}"));
        }
    });
}

#[test]
fn large_values_of_every_kind_are_fetched_and_decompressed() {
    const SCRIPT: &str = "
        CREATE TABLE large (id int, words text, bytes bytea, digits numeric, document jsonb, list text[]);
        CREATE INDEX large_hash ON large USING hash (words);
        CREATE INDEX large_btree ON large (words);
        SELECT format($$
          SET default_toast_compression = %L;
          INSERT INTO large
          SELECT size, repeat('word', size), convert_to(noise, 'UTF8'), repeat('1234567', size)::numeric,
                 to_jsonb(list), list
          FROM unnest('{30, 200, 700, 9000}'::int[]) size,
          LATERAL (SELECT string_agg(md5(g::text), '') AS noise, array_agg('item ' || g) AS list
                   FROM generate_series(1, size) g) parts
          $$, unnest(enumvals))
        FROM pg_settings WHERE name = 'default_toast_compression' \\gexec
    ";
    on_every_installation(|installation| {
        let cluster = Cluster::new(installation);
        cluster.execute(SCRIPT);
        // The key is compressed in the B-tree, and hashed uncompressed.
        let lookup = Selection::new(
            "large",
            "id",
            &[format!("words = '{}'", "word".repeat(700))],
        );
        let expected = ask(
            &cluster.copy().start().client(),
            [copy("large"), lookup.copy()],
        );

        assert_same_text(&cluster.tools("scan large").text(), &expected[0], "large");
        for flags in ["", "--index large_btree", "--index large_hash"] {
            assert_same_set(&lookup.scan(&cluster, flags).run(), &expected[1]);
        }
    });
}
