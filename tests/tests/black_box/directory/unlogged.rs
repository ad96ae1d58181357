//! Unlogged relations, which recovery empties, and which backups and standbys leave out.

use tests::{Cluster, Fixture, Function, assert_same_rows, on_every_installation};

const SCRIPT: &str = "
    CREATE EXTENSION pgstattuple;
    CREATE UNLOGGED TABLE scratch (id serial PRIMARY KEY, body text);
    CREATE INDEX ON scratch USING hash (id);
    INSERT INTO scratch (body) SELECT md5(g::text) FROM generate_series(1, 5000) g;
    VACUUM scratch;
";

fn count(cluster: &Cluster, how: &str) -> String {
    let outcome =
        (cluster.tools(&format!("scan scratch --count --allow-inconsistent {how}"))).run();
    outcome.assert_code(0).stdout.clone()
}

#[test]
fn they_read_as_recovery_would_leave_them() {
    on_every_installation(|installation| {
        let cluster = Cluster::new(installation);
        cluster.execute(SCRIPT);
        let server = cluster.start();
        assert_eq!(count(&cluster, ""), "5000\n");
        let backup = server.base_backup(&[]);
        let standby = server.base_backup(&["-R"]);
        let _follower = standby.start();
        server.crash();

        let recovered = backup.copy();
        recovered.start().stop();
        let answers = Fixture::of(recovered).answers;
        for copy in [&backup, &standby, &cluster] {
            for how in [
                "",
                "--index scratch_pkey",
                "--index scratch_id_idx --where id=7",
            ] {
                assert_eq!(count(copy, how), "0\n");
            }
            for (function, name) in [
                (Function::Tuple, "public.scratch"),
                (Function::Tuple, "public.scratch_pkey"),
                (Function::Tuple, "public.scratch_id_idx"),
            ] {
                let command = format!("{} {name} --format json", function.command());
                let outcome = copy.tools(&command).run();
                outcome.assert_code(0).assert_warning(&["unlogged", name]);
                let expected = answers.report(function, name);
                assert_same_rows(&outcome.rows(), &[expected], &command);
            }
            for command in [
                "report",
                "list",
                "check",
                "check scratch",
                "pgstattuple-approx scratch",
            ] {
                copy.tools(command).run().assert_code(0);
            }
        }
    });
}
