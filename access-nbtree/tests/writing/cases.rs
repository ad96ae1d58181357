//! What is refused, and what is not.

use access_common::Error;
use access_common::value::Type;
use access_common::write::IndexWriter;
use access_nbtree::KeyFinder;
use storage_readstream::ReadMode;

use crate::index::{Index, Key, int, values, wide};
use crate::rig::{Outcome, row};

fn build_unique(types: &[Type], keys: &[&[Option<&str>]]) -> Outcome<Result<(), Error>> {
    let mut index = Index::new(16, ReadMode::Block, types)?;
    index.is_unique = true;
    let parse = |texts: &&[Option<&str>]| -> Key {
        let datum = |(column_type, text): (&Type, &Option<&str>)| {
            text.map(|text| column_type.parse(text.as_bytes()).unwrap())
        };
        types.iter().zip(*texts).map(datum).collect()
    };
    let built = index.build((0..).zip(keys.iter().map(parse)));
    if built.is_ok() {
        assert_eq!(index.check()?.posting_tuples, 0);
    }
    Ok(built)
}

#[test]
fn a_unique_build_refuses_equal_keys_however_they_are_spelled() -> Outcome {
    for (column_type, first, other, again) in [
        (Type::Int4, "1", "2", "1"),
        (Type::Text, "a long word", "a long walk", "a long word"),
        (Type::Float8, "0", "1", "-0"),
        (Type::Float4, "NaN", "1", "NaN"),
        (Type::Numeric, "1.5", "1", "1.50"),
    ] {
        let (types, keys) = (
            [column_type],
            [first, other, again].map(|text| [Some(text)]),
        );
        build_unique(&types, &[&keys[0], &keys[1], &[None], &[None]])??;
        let built = build_unique(&types, &[&keys[0], &keys[1], &keys[2]])?;
        assert!(matches!(built, Err(Error::DuplicateKey { row: at }) if at == row(2)));
    }
    let half_null: &[_] = &[Some("1"), None];
    build_unique(&[Type::Oid, Type::Int4], &[half_null, half_null])??;
    Ok(())
}

#[test]
fn only_a_unique_index_has_conflicts() -> Outcome {
    let mut index = Index::of(&[Type::Int4], [int(1), int(1)])?;
    assert_eq!(index.conflicts(&int(1))?, []);
    index.is_unique = true;
    assert_eq!(index.conflicts(&int(1))?, [row(0), row(1)]);
    Ok(())
}

#[test]
fn the_largest_key_is_the_servers() -> Outcome {
    let (largest, too_large) = (wide(0, 2684), wide(0, 2685));
    let is_refused = |result| {
        matches!(
            result,
            Err(Error::KeyTooLarge {
                bytes: 2712,
                bytes_max: 2704
            })
        )
    };
    let mut index = Index::new(16, ReadMode::Stream, &[Type::Text])?;
    assert!(is_refused(index.build([(0, too_large.clone())])));
    index.build((0..40).map(|number| (number * 2, largest.clone())))?;
    index.write(|tree, _| tree.check_size(&values(&largest)))?;
    assert!(is_refused(
        index.write(|tree, _| tree.check_size(&values(&too_large)))
    ));
    assert!(is_refused(index.insert([(1, too_large)])));
    index.insert((0..40).map(|number| (number * 14 % 80 + 1, largest.clone())))?;
    assert_eq!(index.check()?.pivot_columns_max, 2);
    Ok(())
}

#[test]
fn a_build_names_the_row_with_a_malformed_value() -> Outcome {
    let mut index = Index::new(16, ReadMode::Stream, &[Type::Int4, Type::Numeric])?;
    let built = index.build([(7, [int(1), vec![Some(vec![0])]].concat())]);
    assert!(matches!(built, Err(Error::MalformedKey { row: at, .. }) if at == row(7)));
    Ok(())
}

/// One writer and one finder remember the root and the latest leaf, while both split under them.
#[test]
fn what_earlier_searches_saw_never_misleads() -> Outcome {
    for (seed, column_type) in [(1, Type::Int4), (2, Type::Text)] {
        let mut index = Index::of(std::slice::from_ref(&column_type), [])?;
        index.is_unique = true;
        let key_of = |number: u32| match column_type {
            Type::Int4 => int(number as i32),
            _ => wide(number, 400),
        };
        let finder = KeyFinder::new(index.rig.main()?, index.types.clone(), &[]);
        let (mut random, mut numbers) = (fastrand::Rng::with_seed(seed), Vec::from_iter(0..4000));
        random.shuffle(&mut numbers);
        let owner = index.owner();
        index.write(|tree, context| {
            for (done, &number) in numbers.iter().enumerate() {
                // The search before an insert is for its own key, for a neighbour's, or for any other.
                let sought = [number, number + 1, random.u32(..4000)][done % 3];
                let (mut conflicts, mut found) = (Vec::new(), Vec::new());
                tree.find_conflicts(context, &values(&key_of(sought)), &mut conflicts)?;
                finder.find(&owner, &values(&key_of(sought)), &mut found)?;
                let expected =
                    Vec::from_iter(numbers[..done].contains(&sought).then(|| row(sought)));
                assert_eq!((&conflicts, &found), (&expected, &expected));
                tree.insert(context, &values(&key_of(number)), row(number))?;
            }
            Ok(())
        })?;
        index
            .rows
            .extend(numbers.iter().map(|&it| (row(it), key_of(it))));
        index.check()?;
    }
    Ok(())
}
