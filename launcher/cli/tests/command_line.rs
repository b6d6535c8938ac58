//! Command lines, and the options or the refusal that each gives. The messages are those of `java` 25.

use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;

use craton_cli::{Command, Context, LaunchError, parse};
use craton_options::{LaunchMode, LogOutput, LogTopics, Report, TierMode, VmOptions};
use proptest::collection::vec;
use proptest::prelude::{Strategy, prop_assert, proptest};
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};
use tempfile::TempDir;

/// A scratch folder, written `~` in command lines and variables, with the outline of a JDK in `~/jdk`.
struct Machine {
    folder: TempDir,
    variables: Vec<(&'static str, &'static str)>,
}

impl Machine {
    fn new() -> Self {
        let machine = Self { folder: TempDir::new().unwrap(), variables: vec![("JAVA_HOME", "~/jdk")] };
        machine.install("~/jdk", "25.0.1");
        machine
    }

    fn with(mut self, name: &'static str, value: &'static str) -> Self {
        self.variables.insert(0, (name, value));
        self
    }

    fn expand(&self, text: &str) -> String {
        text.replace('~', self.folder.path().canonicalize().unwrap().to_str().unwrap())
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        let path = PathBuf::from(self.expand(name));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }

    fn install(&self, home: &str, version: &str) {
        self.write(&format!("{home}/release"), format!("JAVA_VERSION_DATE=\"25\"\nJAVA_VERSION=\"{version}\"\n"));
        self.write(&format!("{home}/lib/modules"), "");
        self.write(&format!("{home}/bin/java"), "");
    }

    fn run(&self, line: &str) -> (Result<Command, LaunchError>, Vec<String>) {
        let variable = |name: &str| Some(self.expand(self.variables.iter().find(|(key, _)| *key == name)?.1).into());
        let mut context = Context::new(&variable);
        let words = self.expand(&format!("run {line}")).split_whitespace().map(OsString::from).collect();
        (parse(words, &mut context), context.notices)
    }

    fn options(&self, line: &str) -> VmOptions {
        match self.run(line).0.unwrap() {
            Command::Run(options) => *options,
            Command::Print { text, .. } => panic!("{line} printed {text}"),
            _ => panic!("{line} runs nothing"),
        }
    }

    fn refusal(&self, line: &str) -> LaunchError {
        self.run(line).0.err().unwrap_or_else(|| panic!("{line} was accepted"))
    }

    fn assert_properties(&self, line: &str, expected: &[(&str, &str)]) {
        let options = self.options(line);
        for (key, value) in expected {
            assert_eq!(options.property(key), Some(self.expand(value).as_str()), "{key} of {line}");
        }
    }
}

/// A zip archive's directory with one entry, behind a script.
fn archive(entry: &str) -> Vec<u8> {
    let header = [b"PK\x01\x02".as_slice(), &[0; 24], &[entry.len() as u8], &[0; 17], entry.as_bytes()].concat();
    [b"#!/bin/sh\n".as_slice(), &header, b"PK\x05\x06", &[0; 8], &[header.len() as u8], &[0; 9]].concat()
}

#[test]
fn everything_after_the_program_is_its_own() {
    let machine = Machine::new();
    let program = machine.options("-Da=1 Main -cp @file -version").program.unwrap();
    assert_eq!((program.mode, program.what.as_str()), (LaunchMode::Class, "Main"));
    assert_eq!(program.arguments, ["-cp", "@file", "-version"]);
    machine.assert_properties("-Da=1 -Da=x=y -Db Main z", &[("a", "x=y"), ("b", ""), ("sun.java.command", "Main z")]);
}

#[test]
fn each_mode_sets_its_class_path() {
    let machine = Machine::new();
    machine.write("~/lib/a.jar", archive("META-INF/MANIFEST.MF"));
    machine.write("~/lib/b.zip", "");
    for (line, class_path) in [
        ("Main", "."),
        ("-m a/b.Main", ""),
        ("-cp x --class-path=y Main", "y"),
        ("-Djava.class.path=z Main", "z"),
        ("-cp ~/lib/*:~/none/*:~/lib/*.jar Main", "~/lib/a.jar:~/none/*:~/lib/*.jar"),
        ("-cp x -jar -Xint ~/lib/a.jar", "~/lib/a.jar"),
    ] {
        machine.assert_properties(line, &[("java.class.path", class_path)]);
    }
    machine.with("CLASSPATH", "~/lib/*").assert_properties("Main", &[("java.class.path", "~/lib/a.jar")]);
}

#[test]
fn a_source_file_goes_to_the_source_launcher() {
    let machine = Machine::new();
    machine.write("~/A.java", "");
    let options = machine.options("--enable-preview ~/A.java x");
    assert_eq!(options.input_arguments, ["--enable-preview", "--add-modules=ALL-DEFAULT"]);
    let program = options.program.unwrap();
    assert_eq!(program.mode, LaunchMode::Source);
    assert_eq!(program.arguments, [machine.expand("~/A.java").as_str(), "x"]);
    assert_eq!(machine.options("Absent.java").program.unwrap().mode, LaunchMode::Class);
    assert_eq!(machine.options("--source 25 script").program.unwrap().mode, LaunchMode::Source);
}

#[test]
fn module_options_become_numbered_properties() {
    Machine::new().assert_properties(
        "-p m --add-opens a/b=c --add-opens=d/e=f -Djdk.module.path=x --patch-module a=p -m a/b.Main",
        &[
            ("jdk.module.path", "m"),
            ("jdk.module.addopens.0", "a/b=c"),
            ("jdk.module.addopens.1", "d/e=f"),
            ("jdk.module.patch.0", "a=p"),
            ("jdk.module.main", "a"),
        ],
    );
}

#[test]
fn variables_and_files_apply_in_order() {
    let machine = Machine::new()
        .with("JAVA_TOOL_OPTIONS", "-Da=tool -Db=tool -Dc=tool -Dd=tool")
        .with("JDK_JAVA_OPTIONS", "-Db=launcher @~/first")
        .with("_JAVA_OPTIONS", "'-Dd=the last'");
    machine.write("~/first", "-Dc=first");
    machine.write("~/second", "-Dc=second -Dd=second Main @first");
    machine.assert_properties("@~/second", &[("a", "tool"), ("b", "launcher"), ("c", "second"), ("d", "the last")]);
    assert_eq!(machine.options("@~/second @x").program.unwrap().arguments, ["@first", "@x"]);
    assert_eq!(machine.options("@@Main").program.unwrap().what, "@Main");
    assert_eq!(machine.options("--disable-@files @Main").program.unwrap().what, "@Main");
    assert_eq!(machine.run("Main").1[1], "Picked up JAVA_TOOL_OPTIONS: -Da=tool -Db=tool -Dc=tool -Dd=tool");
}

#[test]
fn limits_and_tiers_are_honoured() {
    let machine = Machine::new();
    for (line, mebibytes) in [
        ("-Xmx2g -Xms64m -XX:MaxHeapSize=128m", 128),
        ("-Xmx128m -XX:MaxRAMPercentage=75", 128),
        ("-XX:MaxRAM=4g", 1024),
        ("-XX:MaxRAM=200m", 100),
        ("-XX:MaxRAM=4g -XX:MaxRAMPercentage=12.5", 512),
        ("-XX:MaxRAM=4g -Xms2g", 2048),
    ] {
        assert_eq!(machine.options(&format!("{line} Main")).max_heap_size(), mebibytes << 20, "{line}");
    }
    for (line, tiers) in [
        ("-XX:TieredStopAtLevel=1 -Xcomp", TierMode::Baseline),
        ("-XX:TieredStopAtLevel=1 -XX:TieredStopAtLevel=4 -Xcomp", TierMode::Eager),
        ("-Xint -XX:TieredStopAtLevel=1", TierMode::Interpreter),
        ("-Xint -Xmixed -XX:-TieredCompilation", TierMode::Tiered),
    ] {
        assert_eq!(machine.options(&format!("{line} Main")).tiers, tiers, "{line}");
    }
    let options =
        machine.options("-XX:ThreadStackSize=512 -XX:ActiveProcessorCount=7 -XX:+ExitOnOutOfMemoryError Main");
    assert_eq!((options.thread_stack_size(), options.available_processors()), (512 << 10, 7));
    assert!(options.exit_on_out_of_memory);
    machine.assert_properties("-XX:MaxDirectMemorySize=1m Main", &[("sun.nio.MaxDirectMemorySize", "1048576")]);
}

#[test]
fn hotspot_tuning_is_accepted() {
    for line in [
        "-server -XX:+UseG1GC -XX:G1HeapRegionSize=4m -XX:HeapDumpPath=. -Xshare:auto -Xlog:gc*:file=gc.log",
        "-XX:+UseG1GC -XX:-UseG1GC -XX:+UseZGC -XX:+ZGenerational",
        "-XX:+UnlockExperimentalVMOptions -XX:G1NewSizePercent=30",
        "-XX:+NoSuchFlag -Xnosuch -XX:+IgnoreUnrecognizedVMOptions",
    ] {
        assert_eq!(
            Machine::new().options(&format!("{line} Main")).input_arguments.last().unwrap(),
            line.rsplit(' ').next().unwrap()
        );
    }
}

#[test]
fn a_collector_is_a_pause_goal() {
    let goal = |line: &str| Machine::new().options(&format!("{line} Main")).pause_goal_millis;
    assert_eq!([goal("-XX:+UseG1GC"), goal("-XX:+UseZGC"), goal("-XX:+UseParallelGC")], [None, Some(1), Some(1000)]);
    assert_eq!(goal("-XX:MaxGCPauseMillis=7 -XX:+UseZGC"), Some(7));
}

#[test]
fn the_collector_logs_where_xlog_says() {
    let machine = Machine::new();
    let log = |line: &str| machine.options(&format!("{line} Main")).gc_logs;
    assert_eq!(log("-Xlog:gc -Xlog:safepoint,gc*=debug:stderr -Xlog:gc*"), [LogOutput::Stdout, LogOutput::Stderr]);
    for silent in ["-Xlog:gc+heap", "-Xlog:all=warning", "-Xlog:gc -Xlog:disable", "-Xlog:gc -Xlog:gc=off"] {
        assert_eq!(log(silent), [], "{silent}");
    }
    assert_eq!(log("-Xlog:gc:a.log::filecount=1 -Xloggc:a.log -Xlog:gc=off:a.log"), []);
    assert_eq!(log("-Xlog:GC=Info -Xlog:all=warning:stderr"), [LogOutput::Stdout]);
    let [LogOutput::File { path, .. }] = &log("-Xlog:gc:file=gc-%t.log")[..] else { panic!("no file") };
    assert_eq!(path.to_str().unwrap().replace(char::is_numeric, "0"), "gc-0000-00-00_00-00-00.log");

    let open = |line| LogOutput::open_all(log(line)).unwrap().unwrap();
    let write = open("-Xlog:gc*:file=~/gc.log:uptime:filecount=2,filesize=4 -Xloggc:~/all.log");
    ["a\n", "b\n", "second\n", "third\n", "c\n"].into_iter().for_each(write);
    let read = |name| std::fs::read_to_string(machine.expand(name)).unwrap();
    assert_eq!(["~/gc.log", "~/gc.log.0", "~/gc.log.1"].map(read), ["c\n", "third\n", "second\n"]);
    assert_eq!(read("~/all.log"), "a\nb\nsecond\nthird\nc\n");
}

#[test]
fn the_internal_version_names_the_vm_and_the_jdk() {
    let Ok(Command::Print { text, to_stderr: false }) = Machine::new().run("-Xinternalversion").0 else { panic!() };
    assert!(text.starts_with("Craton 64-Bit VM (0.") && text.contains(") for linux-amd64 JRE (25"), "{text}");
}

#[test]
fn a_log_keeps_those_of_earlier_runs() {
    let machine = Machine::new();
    let run = |options: &str, text| {
        let logs = machine.options(&format!("-Xlog:gc:~/gc.log::{options} Main")).gc_logs;
        LogOutput::open_all(logs).unwrap().unwrap()(text);
        ["~/gc.log", "~/gc.log.0", "~/gc.log.1"]
            .map(|name| std::fs::read_to_string(machine.expand(name)).unwrap_or_default())
    };
    assert_eq!(run("filecount=2", "first"), ["first", "", ""]);
    assert_eq!(run("filecount=2", "second"), ["second", "first", ""]);
    assert_eq!(run("filecount=2", "third"), ["third", "first", "second"]);
    std::fs::File::open(machine.expand("~/gc.log.1")).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    assert_eq!(run("filecount=2", "fourth"), ["fourth", "first", "third"]);
    assert_eq!(run("filecount=0", "fifth"), ["fifth", "first", "third"]);
    run("filecount=11", "sixth");
    assert_eq!(std::fs::read_to_string(machine.expand("~/gc.log.00")).unwrap(), "fifth");
}

#[test]
fn own_options_are_not_input_arguments() {
    let machine = Machine::new();
    let options =
        machine.options("--stats ~/s.json --gc-stress=9 --verify-ir --verify-heap --log=gc,perf-map -ea Main");
    assert_eq!(options.stats_file, Some(machine.expand("~/s.json").into()));
    assert_eq!((options.gc_stress.unwrap().get(), options.verify_ir, options.verify_heap), (9, true, true));
    assert_eq!(options.log, LogTopics::GC | LogTopics::PERF_MAP);
    assert_eq!(options.input_arguments, ["-ea"]);
}

#[test]
fn queries_replace_the_program() {
    let machine = Machine::new();
    let options = machine.options("-XshowSettings:vm --version Main");
    let settings = Report::Settings { option: "-XshowSettings:vm".into() };
    assert_eq!((options.reports, options.program), (vec![settings, Report::Version { to_stderr: false }], None));
    assert_eq!(machine.options("--list-modules -version").reports, [Report::ListModules]);
    assert!(machine.options("-showversion Main").program.is_some());
}

#[test]
fn bad_input_gets_the_words_of_java() {
    let machine = Machine::new();
    machine.write("~/text.jar", "not a zip file");
    machine.write("~/bare.jar", archive("A.class"));
    for (line, message) in [
        ("-cp", "Error: -cp requires class path specification"),
        ("--add-opens -cp . Main", "Error: --add-opens requires modules to be specified"),
        ("-jar", "Error: -jar requires jar file specification"),
        ("-jar ~/absent.jar", "Error: Unable to access jarfile ~/absent.jar"),
        ("-jar ~/text.jar", "Error: Invalid or corrupt jarfile ~/text.jar"),
        ("-jar ~/bare.jar", "Error: Invalid or corrupt jarfile ~/bare.jar"),
        ("--source 25 -m a", "Error: Option -m is not allowed with --source"),
        ("@~/absent", "Error: could not open `~/absent'"),
        ("--no-such-option Main", "Unrecognized option: --no-such-option\nError: Could not create the Java Virtual"),
        ("-Xmx1gb Main", "Invalid maximum heap size: -Xmx1gb"),
        ("-Xssbig Main", "Invalid thread stack size: -Xssbig"),
        ("-XX:+NoSuchFlag Main", "Unrecognized VM option 'NoSuchFlag'\nError:"),
        ("-XX:+UseG1G Main", "Unrecognized VM option 'UseG1G'\nDid you mean '(+/-)UseG1GC'?"),
        ("-XX:UseG1GC Main", "Missing +/- setting for VM option 'UseG1GC'"),
        ("-XX:+NewRatio Main", "Unexpected +/- setting in VM option 'NewRatio'"),
        ("-XX:NewRatio=-1 Main", "Improperly specified VM option 'NewRatio=-1'"),
        ("-XX:+UseEpsilonGC Main", "Error: VM option 'UseEpsilonGC' is experimental and must be enabled via"),
        ("-Xms256m -Xmx128m Main", "Error occurred during initialization of VM\nInitial heap size set to a larger"),
        ("-agentlib:jdwp=server=y Main", "-agentlib:jdwp=server=y needs the JDWP debugger agent"),
        ("--log=nothing Main", "Unrecognized log topic 'nothing'; the topics are class, jit,"),
        ("--gc-stress=0 Main", "Invalid --gc-stress=0"),
        ("--stats=~/absent/s.json Main", "Invalid --stats=~/absent/s.json"),
        ("-cp .", "Usage: craton run"),
    ] {
        let error = machine.refusal(line);
        assert!((error.stdout.clone() + &error.stderr).starts_with(&machine.expand(message)), "{line}: {error:?}");
        assert_eq!(error.status, 1, "{line}");
    }
    let error = machine.with("JDK_JAVA_OPTIONS", "-jar app.jar").refusal("Main");
    assert_eq!(error.stderr, "Error: Option -jar is not allowed in environment variable JDK_JAVA_OPTIONS\n");
}

#[test]
fn the_first_jdk_25_is_chosen() {
    let machine = Machine::new();
    for (home, version) in [("~/old", "17.0.15"), ("~/new", "250"), ("~/other", "25"), ("~/conda/lib/jvm", "25-ea")] {
        machine.install(home, version);
    }
    let assert_home = |machine: &Machine, line, home| {
        assert_eq!(machine.options(line).jdk_home, PathBuf::from(machine.expand(home)), "{:?}", machine.variables);
    };
    assert_home(&machine, "Main", "~/jdk");
    assert_home(&machine, "--jdk ~/conda Main", "~/conda/lib/jvm");
    let machine = machine.with("JAVA_HOME", "~/old").with("PATH", "~/none:~/new/bin:~/other/bin:~/jdk/bin");
    assert_home(&machine, "Main", "~/other");
    let machine = machine.with("CRATON_JDK", "~/jdk");
    assert_home(&machine, "Main", "~/jdk");
    let machine = machine.with("CRATON_JDK", "~/old");
    assert_home(&machine, "Main", "~/other");
    for line in ["--jdk ~/old Main", "--jdk=~/none Main"] {
        let error = machine.refusal(line);
        assert!(error.status == 2 && error.stderr.contains("conda-forge openjdk=25"), "{error:?}");
    }
}

fn word() -> impl Strategy<Value = String> {
    let starts =
        ["", "-", "--", "-D", "-X", "-XX:", "-XX:+", "-Xmx", "-Xss", "-XX:MaxRAM=", "-m", "-ea:", "--log=", "-cp"];
    (select(starts.to_vec()), "[0-9kmgtx=:,.é*+-]{0,24}").prop_map(|(start, rest)| format!("{start}{rest}"))
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_command_line_is_parsed_or_refused_with_a_message(words in vec(word(), 0..4)) {
        match Machine::new().run(&words.join(" ")).0 {
            Ok(Command::Run(options)) => prop_assert!(options.property("java.class.path").is_some()),
            Ok(Command::Print { text, .. }) => prop_assert!(!text.is_empty()),
            Ok(_) => prop_assert!(false, "`run` is no other command"),
            Err(error) => prop_assert!(error.status != 0 && error.stdout.len() + error.stderr.len() > 0),
        }
    }
}
