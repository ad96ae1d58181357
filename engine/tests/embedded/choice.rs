//! Queries that choose their index.

use engine::{Comparison, Condition, Database, NewIndex, Parameter, Query};
use fastrand::Rng;

use crate::{create, scratch, those};

type Cell = (i32, Option<i32>, i32, String);

fn grid(folder: &tempfile::TempDir) -> (Database, Vec<Cell>) {
    let (database, random) = (create(folder), &mut Rng::with_seed(1));
    let cells: Vec<Cell> = (0..3000)
        .map(|id| {
            (
                id,
                Some(random.i32(0..20)).filter(|&it| it > 0 || id > 1500),
                random.i32(0..20),
                format!("n{}", id % 50),
            )
        })
        .collect();
    let transaction = database.begin_write().unwrap();
    let table = transaction
        .create_table("grid", "id int4 primary key, x int4, y int4, name text")
        .unwrap();
    transaction
        .create_index("by_place", "grid", NewIndex::btree("x, y desc"))
        .unwrap();
    transaction
        .create_index("by_name", "grid", NewIndex::hash("name"))
        .unwrap();
    cells
        .iter()
        .for_each(|it| table.insert(&[&it.0, &it.1, &it.2, &it.3]).unwrap());
    transaction.commit().unwrap();
    (database, cells)
}

#[test]
fn a_scan_says_which_indexes_it_has_chosen() {
    let folder = scratch();
    let (database, _) = grid(&folder);
    let (snapshot, either) = (
        database.begin_read(),
        Condition::equal("id", 5).or(Condition::equal("name", "n7")),
    );
    for (query, expected) in [
        (Query::new(), ""),
        (those("y = 3"), ""),
        (those("id != 3"), ""),
        (those("id > 3"), "public.grid_pkey"),
        (
            those("id > 3").filter(Condition::equal("x", 1)),
            "public.by_place",
        ),
        (
            those("id = 3").filter(Condition::equal("x", 1)),
            "public.grid_pkey",
        ),
        (those("id in (1, 2)"), "public.grid_pkey"),
        (those("name = n1"), "public.by_name"),
        (
            Query::new().filter(either.clone()),
            "public.grid_pkey public.by_name",
        ),
        (Query::new().filter(either.or(Condition::equal("y", 1))), ""),
        (those("id = 3").sequential(), ""),
        (those("id = 3").index("by_place"), "public.by_place"),
        (those("id > 3").order_by("x desc, y"), "public.by_place"),
    ] {
        let names: Vec<_> = snapshot
            .scan("grid", &query)
            .unwrap()
            .indexes()
            .iter()
            .map(|it| it.name())
            .collect();
        assert_eq!(names.join(" "), expected, "{query:?}");
    }
    let refusal = snapshot
        .scan("grid", &Query::new().order_by("x, y"))
        .unwrap_err();
    assert!(refusal.to_string().contains("B-tree"), "{refusal}");
}

type Holds = Box<dyn Fn(&Cell) -> bool>;

fn random_condition(random: &mut Rng) -> (Condition, Holds) {
    let (column, [a, b]) = (random.usize(..3), [random.i32(0..20), random.i32(0..20)]);
    let (name, of) = (["id", "x", "y"][column], move |it: &Cell| {
        [Some(it.0), it.1, Some(it.2)][column]
    });
    match random.u8(..9) {
        0 => (
            Condition::equal(name, a),
            Box::new(move |it| of(it) == Some(a)),
        ),
        1 => (
            Condition::not_equal(name, a),
            Box::new(move |it| of(it).is_some_and(|it| it != a)),
        ),
        2 => (
            Condition::compare(name, Comparison::Less, a),
            Box::new(move |it| of(it).is_some_and(|it| it < a)),
        ),
        3 => (
            Condition::compare(name, Comparison::GreaterOrEqual, a),
            Box::new(move |it| of(it) >= Some(a)),
        ),
        4 => (
            Condition::is_in(name, [a, b, a]),
            Box::new(move |it| [Some(a), Some(b)].contains(&of(it))),
        ),
        5 => (
            Condition::is_null(name),
            Box::new(move |it| of(it).is_none()),
        ),
        6 => (
            Condition::equal("name", format!("n{a}")),
            Box::new(move |it| it.3 == format!("n{a}")),
        ),
        _ => {
            let (left, right) = (random_condition(random), random_condition(random));
            (
                left.0.or(right.0),
                Box::new(move |it| left.1(it) || right.1(it)),
            )
        }
    }
}

#[test]
fn any_choice_gives_the_rows_of_the_model() {
    let (folder, random) = (scratch(), &mut Rng::with_seed(2));
    let (database, cells) = grid(&folder);
    let snapshot = database.begin_read();
    for _ in 0..600 {
        let (mut query, mut expected) = (Query::new(), cells.clone());
        for _ in 0..random.u8(1..4) {
            let (condition, holds) = random_condition(random);
            expected.retain(holds);
            query = query.filter(condition);
        }
        let mut found: Vec<Cell> = snapshot.select("grid", &query).unwrap();
        found.sort();
        assert!(found == expected, "{query:?}");
        let scan = snapshot.scan("grid", &query.clone().sequential()).unwrap();
        assert_eq!(scan.count().unwrap(), expected.len() as u64, "{query:?}");
        assert_eq!(
            scan.sum(2).unwrap(),
            expected
                .iter()
                .map(|it| it.2)
                .reduce(i32::wrapping_add)
                .map(|it| it.to_string()),
            "{query:?}"
        );

        let mut places: Vec<_> = expected.iter().map(|it| (it.1, it.2)).collect();
        places.sort_by_key(|&(x, y)| (x.is_none(), x, -y));
        let query = query.columns(["x, y"]);
        assert!(
            snapshot
                .select::<(Option<i32>, i32)>("grid", &query.clone().order_by("x, y desc"))
                .unwrap()
                == places,
            "{query:?}"
        );
        places.reverse();
        assert!(
            snapshot
                .select::<(Option<i32>, i32)>("grid", &query.clone().order_by("x desc, y"))
                .unwrap()
                == places,
            "{query:?}"
        );
    }
}

#[test]
fn a_prepared_query_follows_changes_to_its_table() {
    let folder = scratch();
    let (database, cells) = grid(&folder);
    let mut by_id = Query::new()
        .columns(["name"])
        .filter(Condition::equal("id", Parameter))
        .prepare("grid");
    let mut name_of = |id: i32| by_id.select::<(String,)>(&database.begin_read(), &[&id]);
    assert_eq!(name_of(77).unwrap(), [(cells[77].3.clone(),)]);
    assert_eq!(name_of(-1).unwrap(), []);

    let transaction = database.begin_write().unwrap();
    transaction.drop_column("grid", "name").unwrap();
    transaction
        .add_column("grid", "name text default 'new'")
        .unwrap();
    transaction.commit().unwrap();
    assert_eq!(name_of(77).unwrap(), [("new".to_owned(),)]);
    assert!(
        by_id
            .select::<(String,)>(&database.begin_read(), &[])
            .is_err()
    );
}
