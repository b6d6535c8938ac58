//! `craton java-home`, and the launchers of the home that it makes.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use craton_tests::{Outcome, classes, craton_command, jdk_home, jdk_tool, tests_folder, with_craton};
use tempfile::TempDir;

/// A home below a folder with a space and an accent in its name, which is also the working folder.
struct Home {
    folder: TempDir,
    path: PathBuf,
}

impl Home {
    fn new() -> Self {
        let folder = TempDir::with_prefix("mes données").unwrap();
        let path = Outcome::of(craton_command("java-home").env("XDG_DATA_HOME", folder.path())).assert_success();
        Home { folder, path: path.trim_end().into() }
    }

    fn launcher(&self, name: &str) -> Command {
        let mut command = with_craton(&self.path.join("bin").join(name));
        command.current_dir(&self.folder).env_remove("CRATON_JDK");
        command
    }

    #[track_caller]
    fn run(&self, line: &str) -> String {
        let (name, arguments) = line.split_once(' ').unwrap();
        Outcome::of(self.launcher(name).args(arguments.split(' '))).assert_success()
    }
}

#[test]
fn forked_vms_are_craton_too() {
    let home = Home::new();
    let mut java = home.launcher("java");
    java.arg("-cp").arg(classes(&tests_folder().join("fixtures/home"))).arg("Forking");
    let line = format!("Craton 64-Bit VM in {}\n", home.path.display());
    assert_eq!(Outcome::of(&mut java).assert_success(), line.repeat(3));
}

#[test]
fn the_tools_build_and_run_a_jar() {
    let home = Home::new();
    let source = tests_folder().join("fixtures/app/app/Echo.java");
    fs::copy(source, home.folder.path().join("Echo.java")).unwrap();
    fs::write(home.folder.path().join("User.java"), "class User { app.Echo echo; }").unwrap();
    home.run("javac -J-Xmx256m -J--stats=javac.json -d classes Echo.java");
    assert!(home.folder.path().join("javac.json").exists());
    home.run("jar --create --file lib/echo.jar --main-class app.Echo -C classes .");
    home.run("javac -cp lib/* User.java");
    assert!(home.run("javap --class-path=lib/* app.Echo").contains("public static void main"));
    assert_eq!(home.run("java -jar lib/echo.jar ?java.vm.name"), "java.vm.name=Craton 64-Bit VM\n");
    // A tool reads `CLASSPATH` for itself, and not the options of `java`.
    let variables = [("CLASSPATH", "lib/*"), ("JDK_JAVA_OPTIONS", "--no-such-option")];
    Outcome::of(home.launcher("javac").arg("User.java").envs(variables)).assert_success();
}

#[test]
fn jshell_evaluates_on_craton() {
    let home = Home::new();
    fs::write(home.folder.path().join("it.jsh"), "IO.println(System.getProperty(\"java.vm.name\"))\n/exit\n").unwrap();
    assert_eq!(home.run("jshell -J-Djava.util.prefs.userRoot=. it.jsh"), "Craton 64-Bit VM\n");
}

#[test]
fn each_launcher_starts_the_main_class_that_the_jdk_s_own_does() {
    let home = Home::new();
    let names = fs::read_dir(jdk_home().join("bin")).unwrap().map(|entry| entry.unwrap().file_name());
    for name in names.map(|name| name.into_string().unwrap()).filter(|name| name != "java") {
        if home.path.join("bin").join(&name).is_symlink() {
            continue;
        }
        let [ours, theirs] = [home.launcher(&name), jdk_tool(&name)].map(|mut tool| {
            let settings = Outcome::of(tool.args(["-J-XshowSettings:properties", "-J--dry-run"])).stderr;
            let command = settings.lines().find_map(|line| line.trim().strip_prefix("sun.java.command = "));
            command.unwrap_or_else(|| panic!("{name}: {settings}")).split(' ').next().unwrap().to_owned()
        });
        assert_eq!(ours, theirs, "{name}");
    }
}

#[test]
fn a_home_is_made_again_in_place_but_never_over_other_files() {
    let home = Home::new();
    let make = |folder: &Path| Outcome::of(craton_command("java-home").arg(folder).env("CRATON_JDK", &home.path));
    fs::write(home.path.join("craton-stamp"), "an older build").unwrap();
    fs::remove_file(home.path.join("bin/jar")).unwrap();
    assert_eq!(make(&home.path).assert_success().trim_end(), home.path.to_str().unwrap());
    assert!(home.run("jar --version").starts_with("jar 25"));

    let occupied = home.folder.path().join("occupied");
    fs::create_dir(&occupied).unwrap();
    fs::write(occupied.join("release"), "mine").unwrap();
    let refusal = make(&occupied);
    assert!(refusal.status == 1 && refusal.stderr.contains("holds other files"), "{refusal:?}");
    assert_eq!(fs::read_to_string(occupied.join("release")).unwrap(), "mine");
    assert_eq!(fs::read_dir(&occupied).unwrap().count(), 1);
}
