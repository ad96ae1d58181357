//! What a person sees, and what comes of doing as it says.

use tests::{Cluster, Millrace, Table, newest, run, temporary_file};

use super::support::{commands, mebibytes, report, sum, warehouse};

#[track_caller]
fn line_of<'a>(screen: &'a str, ending: &str) -> &'a str {
    let found = screen.lines().find(|line| line.ends_with(ending));
    found.unwrap_or_else(|| panic!("no {ending} in:\n{screen}"))
}

#[test]
fn one_screen_accounts_for_every_table_and_command() {
    let screen = report(warehouse(), "").text();
    assert!(screen.lines().count() < 24, "{screen}");
    assert!(screen.lines().all(|line| line.len() <= 100), "{screen}");
    assert!(
        screen
            .lines()
            .nth(1)
            .unwrap()
            .ends_with("dead rows    public.bloated"),
        "{screen}"
    );
    assert!(
        !screen.contains("pg_catalog") && screen.contains("blocks all reads"),
        "{screen}"
    );

    let rows = report(warehouse(), "--format json").run().rows();
    for column in ["size_bytes", "reclaimable_bytes"] {
        assert!(
            line_of(&screen, "total").contains(&mebibytes(sum(&rows, column))),
            "{screen}"
        );
    }
    let tables = screen
        .lines()
        .filter(|line| line.contains("  public."))
        .count();
    line_of(&screen, &format!(" {} more tables", 36 - tables));
    // One for each small table and partition, for `bloated`, and for the index of `loose`.
    let others = 30 + 5 + 2 - commands(&screen).len();
    assert!(
        screen.contains(&format!("\n{others} other commands")),
        "{screen}"
    );
}

#[test]
fn named_tables_show_their_members_and_causes() {
    let screen = report(warehouse(), "grown tagged parted").text();
    assert!(
        line_of(&screen, "public.grown").contains("grows"),
        "{screen}"
    );
    assert!(line_of(&screen, "public.tagged_exotic (exotic index)").contains("not predicted"));
    line_of(&screen, "public.tagged *");
    line_of(&screen, "  public.part_4 (table)");
    assert_eq!(commands(&screen).len(), 5, "{screen}");
    assert_eq!(screen.matches("live data").count(), 3, "{screen}");
}

#[test]
fn a_new_database_shows_its_one_table_and_not_the_catalogs() {
    let cluster = Cluster::new(newest());
    cluster.execute("CREATE TABLE orders AS SELECT 1 AS id");
    for command in ["report", "report --top 1"] {
        let screen = cluster.tools(command).text();
        line_of(&screen, "public.orders");
        line_of(&screen, " catalogs");
        assert!(
            screen.lines().count() < 8 && screen.contains("Nothing"),
            "{screen}"
        );
    }
}

#[test]
fn pasting_the_sql_leaves_nothing_to_advise() {
    let cluster = warehouse().copy();
    let screen = report(&cluster, "--top 100").text();
    assert!(
        screen.contains("REINDEX INDEX CONCURRENTLY public.loose_id;"),
        "{screen}"
    );
    cluster.execute(&commands(&screen).join("\n"));
    let screen = report(&cluster, "").text();
    assert!(screen.contains("Nothing is worth rebuilding"), "{screen}");
}

#[test]
fn a_millrace_database_gets_commands_for_a_shell() {
    let name = r#""it's $HOME""#;
    let database = Millrace::with_table(&Table::new(name, "id int4"));
    let ids: String = (0..20_000).map(|id| format!("{id}\n")).collect();
    let file = temporary_file(&format!("id\n{ids}"));
    database
        .tools("load")
        .argument(name)
        .argument(file.path())
        .text();
    database
        .tools("delete --where id<15000")
        .argument(name)
        .text();

    let screen = database.tools("report --min-gain 64kB").text();
    let binary = database.tools("").into_command();
    let script = format!(
        "tools() {{ \"$0\" \"$@\"; }}\n{}",
        commands(&screen).join("\n")
    );
    run(std::process::Command::new("bash")
        .args(["-c", &script])
        .arg(binary.get_program())
        .env("PGDATA", database.path()));
    assert!(!commands(&screen).is_empty(), "{screen}");
    assert!(
        database
            .tools("report --min-gain 64kB")
            .text()
            .contains("Nothing is worth")
    );
}
