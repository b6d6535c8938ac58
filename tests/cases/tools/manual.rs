//! Runs the `sh` blocks of the README and the docs, in a folder with the programs that they name. `PID` stands for
//! a running VM.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use craton_tests::{
    Outcome, Running, classes, craton, files_below, jdk_home, jdk_tool, repository, tests_folder, with_craton,
};
use tempfile::TempDir;

/// Lines that start so build, test or time Craton, which would take long or run this test again.
const DEVELOPERS_COMMANDS: [&str; 5] = ["cargo ", "bench/", "tests/", "launcher/", ".ci/"];

fn pages() -> Vec<PathBuf> {
    let below = |folder| files_below(&repository().join(folder), "md");
    [vec![repository().join("README.md"), tests_folder().join("README.md")], below("docs")].concat()
}

fn working_folder() -> TempDir {
    let folder = TempDir::new().unwrap();
    let link = |target: &Path, name| {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        symlink(target, path).unwrap();
    };
    link(&classes(&tests_folder().join("fixtures/manual")), "classes");
    link(&repository().join("examples"), "examples");
    link(Path::new("../app.jar"), "lib/app.jar");
    let mut jar = jdk_tool("jar");
    jar.args("--create --file app.jar --main-class Main -C classes/ .".split(' '));
    Outcome::of(jar.current_dir(&folder)).assert_success();
    folder
}

#[test]
fn the_users_commands_succeed_and_the_developers_scripts_exist() {
    let folder = working_folder();
    let mut vm = craton();
    let mut vm = Running::start(
        vm.arg("-cp").arg(classes(&tests_folder().join("fixtures/services"))).arg("Worker").current_dir(&folder),
    );
    assert_eq!(vm.ask("compute"), "computed");
    let mut commands = 0;
    for page in pages() {
        let text = fs::read_to_string(&page).unwrap();
        for block in text.split("```sh\n").skip(1).map(|rest| rest.split("```").next().unwrap()) {
            let is_developers = |line: &&str| DEVELOPERS_COMMANDS.iter().any(|start| line.starts_with(start));
            let (developers, users): (Vec<_>, Vec<_>) = block.lines().partition(is_developers);
            for script in developers.iter().filter_map(|line| line.split(' ').next()).filter(|&name| name != "cargo") {
                assert!(repository().join(script).is_file(), "{}: {script}", page.display());
            }
            commands += users.len();
            let script = format!("PATH=$0/bin:$PATH\n{}", users.join("\n").replace("PID", &vm.pid().to_string()));
            let mut shell = with_craton(Path::new("bash"));
            shell.args(["-e", "-o", "pipefail", "-c", &script]).arg(jdk_home()).current_dir(&folder);
            shell.env("XDG_DATA_HOME", folder.path()).env("CRATON_CACHE_DIR", folder.path().join("cache"));
            let outcome = Outcome::of(&mut shell);
            assert_eq!(outcome.status, 0, "{}:\n{block}{}{}", page.display(), outcome.stdout, outcome.stderr);
        }
    }
    assert!(commands > 5);
    vm.finish().assert_success();
}

#[test]
fn every_link_leads_to_a_file() {
    for page in pages() {
        let text = fs::read_to_string(&page).unwrap();
        let targets = text.split("](").skip(1).filter_map(|rest| rest.split([')', '#']).next());
        for target in targets.filter(|target| !target.contains(':')) {
            assert!(page.with_file_name("").join(target).exists(), "{}: {target}", page.display());
        }
    }
}
