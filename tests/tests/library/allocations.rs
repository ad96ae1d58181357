//! Rows are lent, not allocated.

use engine::Query;

use crate::{READ_MODES, open};

#[test]
fn cached_rows_cost_no_allocations() {
    let queries = [
        Query::new().filter("note > 0".parse().unwrap()),
        Query::new().backward(),
        Query::new().index("numbers_id"),
        Query::new().bitmap("numbers_id"),
    ];
    for mode in READ_MODES {
        let database = open(mode, 16_384);
        let snapshot = database.begin_read();
        let table = snapshot.relation("numbers").unwrap();
        table
            .indexes()
            .chain([table])
            .for_each(|relation| relation.prewarm().unwrap());
        let owner = database.owner();
        for query in &queries {
            let scan = table.scan(query).unwrap();
            let mut rows = scan.rows(&owner);
            let mut text = Vec::new();
            let mut print = |count| {
                for _ in 0..count {
                    text.clear();
                    let row = rows.next_row().unwrap().unwrap();
                    assert!(
                        row.write_text(0, &mut text).unwrap()
                            && row.write_text(1, &mut text).unwrap()
                    );
                }
            };
            // The reused buffers reach their size.
            print(2000);
            let allocations = allocation_counter::measure(|| print(15_000)).count_total;
            assert_eq!(allocations, 0, "{query:?}, {mode:?}");
        }
    }
}
