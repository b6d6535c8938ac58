//! The collector under real compiled code, as `--stats` and `-Xlog:gc` show it.

use std::fs;

use craton_tests::{Running, classes, craton, eventually, repository, tests_folder};
use serde_json::Value;
use tempfile::TempDir;

#[test]
fn lasting_sites_are_pretenured_sparse_pages_are_evacuated_and_all_statistics_are_documented() {
    let folder = TempDir::new().unwrap();
    let mut command = craton();
    command.args(["--no-cache", "-Xmx256m", "--stats=stats.json", "-Xlog:gc:file=gc.log", "-cp"]);
    command.arg(classes(&tests_folder().join("fixtures/collector"))).arg("Thinning");
    let mut vm = Running::start(command.current_dir(&folder));
    let sum: i64 = (9..600_000).step_by(10).sum();
    eventually("pretenuring", || {
        assert_eq!(vm.ask(""), sum.to_string());
        fs::read_to_string(folder.path().join("gc.log")).unwrap().contains("pretenured").then_some(())
    });
    vm.finish().assert_success();

    let stats: Value = serde_json::from_slice(&fs::read(folder.path().join("stats.json")).unwrap()).unwrap();
    for counter in ["pretenured_sites", "pretenured_bytes", "evacuations", "evacuated_bytes"] {
        assert!(stats["gc"][counter].as_u64().unwrap() > 0, "{counter}: {stats}");
    }
    assert_eq!(stats["gc"]["compactions"], 0);
    let manual = fs::read_to_string(repository().join("docs/collector.md")).unwrap();
    for field in stats["gc"].as_object().unwrap().keys() {
        assert!(manual.contains(&format!("`{field}`")), "{field} is not documented");
    }
}
