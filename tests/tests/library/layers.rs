//! The workspace keeps to its layers: see the table in `docs/architecture.md`.

use std::collections::BTreeMap;
use std::process::Command;

use serde_json::Value;

/// A crate depends only on those in earlier rows.
const LAYERS: &[&[&str]] = &[
    &["storage-page"],
    &["storage-smgr"],
    &["storage-aio"],
    &["storage-wal"],
    &["storage-bufmgr"],
    &["storage-readstream"],
    &["types", "collation"],
    &["pgwal", "pgbackup"],
    &["access-common"],
    &[
        "access-heap",
        "access-nbtree",
        "access-hash",
        "access-bloom",
        "access-gin",
        "access-gist",
        "access-spgist",
        "access-brin",
    ],
    &["catalog"],
    &["pgdata", "query", "engine-derive"],
    &["engine"],
    &["inspect", "formats"],
    &["tools"],
];

/// Each published crate's dependencies within the workspace, leaving out those of its tests.
fn dependencies() -> BTreeMap<String, Vec<String>> {
    let output = tests::run(
        Command::new(env!("CARGO"))
            .args(["metadata", "--no-deps", "--offline", "--format-version=1"])
            .current_dir(env!("CARGO_MANIFEST_DIR")),
    );
    let metadata: Value = serde_json::from_str(&output).unwrap();
    let name = |item: &Value| item["name"].as_str().unwrap().to_owned();
    let published = (metadata["packages"].as_array().unwrap().iter())
        .filter(|package| package["publish"].is_null());
    published
        .map(|package| {
            let ours = (package["dependencies"].as_array().unwrap().iter())
                .filter(|dependency| dependency["path"].is_string() && dependency["kind"] != "dev");
            (name(package), ours.map(name).collect())
        })
        .collect()
}

fn layer_of(name: &str) -> usize {
    (LAYERS.iter().position(|layer| layer.contains(&name)))
        .unwrap_or_else(|| panic!("{name} is in no layer"))
}

#[test]
fn crates_depend_only_on_earlier_layers() {
    let all = dependencies();
    assert_eq!(all.len(), LAYERS.concat().len());
    for (name, dependencies) in &all {
        for dependency in dependencies {
            assert!(
                layer_of(dependency) < layer_of(name),
                "{name} depends on {dependency}"
            );
        }
    }
}

#[test]
fn the_binary_has_no_storage_logic() {
    assert_eq!(dependencies()["tools"], ["engine", "formats", "inspect"]);
}

#[test]
fn the_engine_alone_builds_no_large_library() {
    let arguments = [
        "tree",
        "--offline",
        "--package=engine",
        "--edges=normal,build",
        "--prefix=none",
    ];
    let tree = tests::run(
        Command::new(env!("CARGO"))
            .args(arguments)
            .current_dir(env!("CARGO_MANIFEST_DIR")),
    );
    let has = |name: &str| tree.lines().any(|line| line.starts_with(name));
    assert!(has("storage-page"));
    assert!(
        !["arrow", "parquet", "jiff", "tokio", "object_store", "zstd"]
            .into_iter()
            .any(has),
        "{tree}"
    );
}
