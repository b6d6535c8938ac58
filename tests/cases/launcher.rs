//! Command lines as scripts use them. Each runs on Craton and on HotSpot, and must give the same outcome.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use craton_tests::{Outcome, classes, craton, jdk_tool, tests_folder};
use tempfile::TempDir;

/// A scratch folder in which `classes` holds the module `app`, and `lib/app.jar` the same with a main class.
struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        let folder = Self(TempDir::new().unwrap());
        std::os::unix::fs::symlink(classes(&fixture("app")), folder.0.path().join("classes")).unwrap();
        let mut jar = jdk_tool("jar");
        jar.args("--create --file lib/app.jar --main-class app.Echo -C classes/ app".split(' '));
        Outcome::of(jar.current_dir(&folder.0)).assert_success();
        folder
    }

    /// `line` is split at spaces. Returns the outcome.
    #[track_caller]
    fn compare_with(&self, variables: &[(&str, &str)], line: &str) -> Outcome {
        let [ours, theirs] = [craton(), jdk_tool("java")]
            .map(|mut vm| Outcome::of(vm.args(line.split(' ')).envs(variables.iter().copied()).current_dir(&self.0)));
        assert_eq!(ours, theirs, "{line}");
        ours
    }

    /// Runs Craton alone, once `shell` has run the commands of `setup`.
    fn after(&self, mut shell: Command, setup: &str, line: &str) -> String {
        let vm = craton();
        shell.args(["-c", &format!("{setup} && exec \"$@\""), "sh"]).arg(vm.get_program()).args(vm.get_args());
        shell.envs(vm.get_envs().filter_map(|(name, value)| Some((name, value?))));
        Outcome::of(shell.args(line.split(' ')).current_dir(&self.0)).assert_success()
    }

    #[track_caller]
    fn succeeds(&self, line: &str) -> String {
        self.compare_with(&[], line).assert_success()
    }
}

fn fixture(name: &str) -> PathBuf {
    tests_folder().join("fixtures").join(name)
}

#[test]
fn every_kind_of_program_starts() {
    let folder = Folder::new();
    for program in ["-cp classes app.Echo", "-cp lib/* app/Echo", "-jar lib/app.jar", "-p lib -m app/app.Echo"] {
        let output = folder.succeeds(&format!("-Dkey=clé {program} naïve ?key ?java.class.path ?sun.java.command"));
        assert!(output.starts_with("naïve\nkey=clé\n"), "{output}");
    }
    fs::copy(fixture("Script.java"), folder.0.path().join("Script.java")).unwrap();
    assert_eq!(folder.succeeds("Script.java one two"), "Pair[first=one, second=two]\n");
}

#[test]
fn options_come_from_files_and_variables() {
    let folder = Folder::new();
    fs::write(folder.0.path().join("options"), "# comment\n-Da=\"two words\" app.Echo ?a").unwrap();
    let variables = [("CLASSPATH", "lib/*"), ("JAVA_TOOL_OPTIONS", "-Db=1 -Dc=1"), ("JDK_JAVA_OPTIONS", "-Dc=2")];
    assert_eq!(folder.compare_with(&variables, "@options ?b ?c").assert_success(), "a=two words\nb=1\nc=2\n");
}

#[test]
fn settings_reach_the_program() {
    let folder = Folder::new();
    for (options, query, answer) in [
        ("-ea", "assertions", "true"),
        ("-ea -da:app...", "assertions", "false"),
        ("-Xmx96m", "heap", "96"),
        ("-XX:MaxRAM=4g -XX:MaxRAMPercentage=10", "heap", "416"),
        ("-XX:ActiveProcessorCount=5", "processors", "5"),
        ("-XX:AutoBoxCacheMax=1000", "boxes", "true"),
        ("-Xss256k", "recurse", "overflow"),
        ("-Xss128m", "recurse", "deep"),
        ("-Xmixed", "open", "false"),
        ("--add-opens java.base/java.lang=ALL-UNNAMED", "open", "true"),
    ] {
        assert_eq!(folder.succeeds(&format!("{options} -cp classes app.Settings {query}")).trim(), answer, "{options}");
    }
}

#[test]
fn reports_come_from_the_class_library() {
    let folder = Folder::new();
    assert!(folder.succeeds("--list-modules").starts_with("java.base@25"));
    assert_eq!(folder.succeeds("--dry-run -jar lib/app.jar unseen"), "");
    let [ours, theirs] = [craton(), jdk_tool("java")].map(|mut vm| Outcome::of(vm.arg("-version")));
    assert_eq!((ours.status, ours.stderr.lines().next()), (0, theirs.stderr.lines().next()));
}

#[test]
fn bad_input_is_refused_as_java_refuses_it() {
    let folder = Folder::new();
    fs::write(folder.0.path().join("Text.class"), "not a class file").unwrap();
    for line in [
        "-cp classes app.Absent",
        "-cp classes/app Echo",
        "Text",
        "-jar absent.jar",
        "-jar Text.class",
        "-p lib -m absent/app.Echo",
        "@absent",
        "--no-such-option app.Echo",
        "-XX:+NoSuchFlag app.Echo",
        "-Xmx1.5g app.Echo",
        "-Xms64m -Xmx32m app.Echo",
    ] {
        assert_eq!(folder.compare_with(&[], line).status, 1, "{line}");
    }
}

#[test]
fn an_uncaught_exception_prints_its_trace() {
    let outcome = Folder::new().compare_with(&[], "-cp classes app.Settings unknown");
    assert!(outcome.status == 1 && outcome.stderr.contains("\tat app.Settings.main(Settings.java:"), "{outcome:?}");
}

#[test]
fn javac_writes_the_same_class_files() {
    let [ours, theirs] = [craton(), jdk_tool("java")].map(|mut vm| {
        let output = TempDir::new().unwrap();
        vm.args(["-m", "jdk.compiler/com.sun.tools.javac.Main", "-d"]).arg(output.path()).arg(fixture("Script.java"));
        Outcome::of(&mut vm).assert_success();
        ["Script.class", "Script$Pair.class"].map(|name| fs::read(output.path().join(name)).unwrap())
    });
    assert_eq!(ours, theirs);
}

/// Runs in a mount namespace of its own, where made-up control groups of both versions cover the real ones.
#[test]
fn defaults_follow_the_limits_of_control_groups() {
    let folder = Folder::new();
    let limits = [
        ("memory.max", "536870912"),
        ("cpu.max", "50000 100000"),
        ("memory/memory.limit_in_bytes", "536870912"),
        ("cpu/cpu.cfs_quota_us", "50000"),
        ("cpu/cpu.cfs_period_us", "100000"),
    ];
    for (name, text) in limits {
        let file = folder.0.path().join("groups").join(name);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, text).unwrap();
    }
    let confined = |option: &str, query: &str| {
        let mut unshare = Command::new("unshare");
        unshare.args(["--map-root-user", "--mount", "sh"]);
        let line = format!("{option} -cp classes app.Settings {query}");
        folder.after(unshare, "mount --bind groups /sys/fs/cgroup", &line).trim().parse::<u32>().unwrap()
    };
    assert_eq!(confined("-Xmixed", "heap"), 128);
    assert_eq!(confined("-XX:MaxRAMPercentage=75", "heap"), 384);
    assert_eq!(confined("-Xmixed", "processors"), 1);
    assert_eq!(confined("-XX:ActiveProcessorCount=3", "processors"), 3);
    assert!(confined("-XX:-UseContainerSupport", "heap") > 128);
}

#[test]
fn the_limit_on_open_files_is_raised() {
    let limit = |line: &str| Folder::new().after(Command::new("sh"), "ulimit -n 900 && ulimit -Sn 100", line);
    assert_eq!(limit("-cp classes app.Settings files"), "900\n");
    assert_eq!(limit("-XX:-MaxFDLimit -cp classes app.Settings files"), "100\n");
}

#[test]
fn scripts_can_read_the_size_of_the_heap_from_the_flags() {
    let table = Outcome::of(craton().args(["-Xmx64m", "-XX:+PrintFlagsFinal", "-version"])).assert_success();
    let row = table.lines().find(|line| line.contains(" MaxHeapSize ")).unwrap();
    assert_eq!(row.split_whitespace().nth(3), Some("67108864"));
}
