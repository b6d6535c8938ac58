//! The first stage of `craton run`: separates the program from the options, and spells each option as one word.

use std::ffi::OsString;
use std::path::Path;

use craton_options::{LaunchMode, Program, Report};

use crate::class_path::expand_wildcards;
use crate::words::{VARIABLE, Word, Words};
use crate::{Context, LaunchError, jar};

const SOURCE_LAUNCHER: &str = "jdk.compiler/com.sun.tools.javac.launcher.SourceLauncher";

/// The options whose value may be the next word: their spellings, the long one first, and what the value is.
const OPTIONS_WITH_VALUE: &[(&[&str], &str)] = &[
    (&["--class-path", "-classpath", "-cp"], "class path specification"),
    (&["--module-path", "-p"], "module path specification"),
    (&["--upgrade-module-path"], "module path specification"),
    (&["--module", "-m"], "module name"),
    (&["--describe-module", "-d"], "module name"),
    (&["--source"], "source version"),
    (&["--add-modules"], MODULES),
    (&["--limit-modules"], MODULES),
    (&["--add-exports"], MODULES),
    (&["--add-opens"], MODULES),
    (&["--add-reads"], MODULES),
    (&["--patch-module"], MODULES),
    (&["--enable-native-access"], MODULES),
    (&["--jdk"], "the folder of a JDK"),
    (&["--profile"], "a file name"),
    (&["--stats"], "a file name"),
    (&["--log"], "topics to be specified"),
];
const MODULES: &str = "modules to be specified";

/// Options that choose or replace the program, which `JDK_JAVA_OPTIONS` may not do.
const DECISIVE_OPTIONS: [&str; 14] = [
    "-jar",
    "-m",
    "--module",
    "--dry-run",
    "-h",
    "-help",
    "--help",
    "-?",
    "-X",
    "--help-extra",
    "-version",
    "--version",
    "-fullversion",
    "--full-version",
];

/// Deprecated spellings, with their replacements.
const OLD_SPELLINGS: [(&str, &str); 4] = [
    ("-verbosegc", "-verbose:gc"),
    ("-noclassgc", "-Xnoclassgc"),
    ("-verify", "-Xverify:all"),
    ("-verifyremote", "-Xverify:remote"),
];

#[derive(Default)]
pub struct Launch {
    pub vm_arguments: Vec<String>,
    pub reports: Vec<Report>,
    pub query: Option<Query>,
    /// `None` when there is a query.
    pub program: Option<Program>,
}

/// What is asked for instead of a run.
#[derive(Clone, Copy)]
pub enum Query {
    Help {
        to_stderr: bool,
    },
    FullVersion {
        to_stderr: bool,
    },
    InternalVersion,
    /// The VM starts, prints its reports and ends.
    Reports,
}

#[derive(Default)]
struct Parser {
    launch: Launch,
    mode: Option<LaunchMode>,
    has_class_path: bool,
    dry_run: bool,
    /// The report of `--list-modules` or `--describe-module`, after which `java` prints nothing more.
    module_report: Option<Report>,
    version_report: Option<Report>,
}

/// What the parser does after an option.
enum Next {
    Option,
    Program(OsString),
    Stop,
}

/// `class_path` applies unless an option replaces it.
pub fn parse(mut words: Words, class_path: Option<String>, context: &mut Context) -> Result<Launch, LaunchError> {
    let mut parser = Parser::default();
    if let Some(class_path) = class_path {
        parser.set_class_path(&class_path);
    }
    let mut next = Next::Option;
    while let Next::Option = next {
        next = match words.next()? {
            Some(word) => parser.word(word, &mut words, context)?,
            None if parser.mode == Some(LaunchMode::Jar) => return Err(requires("-jar", "jar file specification")),
            None => Next::Stop,
        };
    }
    if let (Next::Program(what), None) = (next, parser.launch.query) {
        parser.program(what, words.into_program_arguments())?;
    }
    let mut launch = parser.launch;
    launch.vm_arguments.push("-Dsun.java.launcher=SUN_STANDARD".into());
    launch.reports.extend(parser.module_report.or(parser.version_report));
    Ok(launch)
}

impl Parser {
    fn word(&mut self, word: Word, words: &mut Words, context: &mut Context) -> Result<Next, LaunchError> {
        let option = word.text();
        if word.from_variable {
            check_allowed_in_variable(&option, word.file.as_deref())?;
        }
        if !option.starts_with('-') {
            return Ok(Next::Program(word.raw));
        }
        if let Some((name, value)) = name_and_value(&option, words)? {
            return self.option_with_value(&option, name, value);
        }
        let to_stderr = !option.starts_with("--");
        match option.as_str() {
            "-h" | "-help" | "-?" | "-X" | "--help" | "--help-extra" => return Ok(self.stop(Query::Help { to_stderr })),
            "-fullversion" | "--full-version" => return Ok(self.stop(Query::FullVersion { to_stderr })),
            "-Xinternalversion" => return Ok(self.stop(Query::InternalVersion)),
            "-version" | "--version" => {
                self.version_report = Some(Report::Version { to_stderr });
                return Ok(self.stop(Query::Reports));
            }
            "-showversion" | "--show-version" => self.version_report = Some(Report::Version { to_stderr }),
            "-jar" => self.set_mode(LaunchMode::Jar, &option)?,
            "--dry-run" => self.dry_run = true,
            "--disable-@files" => words.expand_files = false,
            "--list-modules" => self.report_modules(Report::ListModules),
            "--show-resolved-modules" => self.launch.reports.push(Report::ResolvedModules),
            "--validate-modules" => {
                self.launch.query = Some(Query::Reports);
                self.pass("-Djdk.module.validation=true");
            }
            "--show-module-resolution" => self.pass("-Djdk.module.showModuleResolution=true"),
            "-Xdiag" => self.pass("-Dsun.java.launcher.diag=true"),
            "-noverify" => self.pass("-Xverify:none"),
            "-server" | "-client" => {}
            _ if option.starts_with("-splash:") => {}
            _ if option == "-XshowSettings" || option.starts_with("-XshowSettings:") => {
                self.launch.reports.retain(|report| !matches!(report, Report::Settings { .. }));
                self.launch.reports.insert(0, Report::Settings { option });
            }
            _ => {
                self.has_class_path |= option.starts_with("-Djava.class.path=");
                self.pass(current_spelling(option, context));
            }
        }
        Ok(Next::Option)
    }

    fn option_with_value(&mut self, spelling: &str, name: &str, value: String) -> Result<Next, LaunchError> {
        match name {
            "--class-path" => self.set_class_path(&value),
            "--describe-module" => self.report_modules(Report::DescribeModule { name: value }),
            "--source" => {
                self.mode = Some(LaunchMode::Source);
                self.pass(format!("-Djdk.internal.javac.source={value}"));
            }
            "--module" => {
                self.set_mode(LaunchMode::Module, spelling)?;
                let module = value.split_once('/').map_or(value.as_str(), |(module, _)| module);
                self.pass(format!("-Djdk.module.main={module}"));
                return Ok(Next::Program(value.into()));
            }
            _ => self.pass(format!("{name}={value}")),
        }
        Ok(Next::Option)
    }

    fn program(&mut self, name: OsString, mut arguments: Vec<OsString>) -> Result<(), LaunchError> {
        let mut what = name.to_string_lossy().into_owned();
        if self.mode.is_none() && !self.has_class_path {
            self.set_class_path(".");
        }
        let is_source_file = what.ends_with(".java") && Path::new(&name).exists();
        let mode = self.mode.unwrap_or(if is_source_file { LaunchMode::Source } else { LaunchMode::Class });
        match mode {
            LaunchMode::Class | LaunchMode::Module => {}
            LaunchMode::Jar => {
                jar::check(&what)?;
                self.pass(format!("-Djava.class.path={what}"));
            }
            LaunchMode::Source => {
                self.pass("-Dsun.java.launcher.mode=source");
                self.pass("--add-modules=ALL-DEFAULT");
                arguments.insert(0, name);
                what = SOURCE_LAUNCHER.into();
            }
        }
        let command = arguments.iter().fold(what.clone(), |command, word| command + " " + &word.to_string_lossy());
        self.pass(format!("-Dsun.java.command={command}"));
        self.launch.program = Some(Program { mode, what, arguments, dry_run: self.dry_run });
        Ok(())
    }

    fn pass(&mut self, vm_argument: impl Into<String>) {
        self.launch.vm_arguments.push(vm_argument.into());
    }

    fn stop(&mut self, query: Query) -> Next {
        self.launch.query = Some(query);
        Next::Stop
    }

    fn report_modules(&mut self, report: Report) {
        self.launch.query = Some(Query::Reports);
        self.module_report = Some(report);
    }

    fn set_class_path(&mut self, class_path: &str) {
        self.has_class_path = true;
        self.pass(format!("-Djava.class.path={}", expand_wildcards(class_path)));
    }

    fn set_mode(&mut self, mode: LaunchMode, option: &str) -> Result<(), LaunchError> {
        match self.mode.replace(mode) {
            Some(LaunchMode::Source) => {
                Err(LaunchError::launcher(format!("Error: Option {option} is not allowed with --source")))
            }
            _ => Ok(()),
        }
    }
}

/// The long name and the value of `option`, if it is one that takes a value.
fn name_and_value(option: &str, words: &mut Words) -> Result<Option<(&'static str, String)>, LaunchError> {
    let joined = option.split_once('=').filter(|_| option.starts_with("--"));
    let spelling = joined.map_or(option, |(name, _)| name);
    let Some(&(names, what)) = OPTIONS_WITH_VALUE.iter().find(|(names, _)| names.contains(&spelling)) else {
        return Ok(None);
    };
    let value = match joined {
        Some((_, value)) => Some(value.to_owned()),
        None => words.next()?.map(|word| word.text()).filter(|value| !value.starts_with('-')),
    };
    let value = value.filter(|value| !value.is_empty() || names[0] == "--class-path");
    Ok(Some((names[0], value.ok_or_else(|| requires(option, what))?)))
}

fn requires(option: &str, what: &str) -> LaunchError {
    LaunchError::launcher(format!("Error: {option} requires {what}"))
}

fn check_allowed_in_variable(word: &str, file: Option<&str>) -> Result<(), LaunchError> {
    let fault = if !word.starts_with('-') {
        "Cannot specify main class".to_owned()
    } else if DECISIVE_OPTIONS.contains(&word) || word.starts_with("--module=") {
        format!("Option {word}{} is not allowed", file.map(|file| format!(" in {file}")).unwrap_or_default())
    } else {
        return Ok(());
    };
    Err(LaunchError::launcher(format!("Error: {fault} in environment variable {VARIABLE}")))
}

fn current_spelling(option: String, context: &mut Context) -> String {
    let (old, new) = if let Some(&(old, new)) = OLD_SPELLINGS.iter().find(|(old, _)| *old == option) {
        (old, new.to_owned())
    } else if let Some(old) = ["-ss", "-ms", "-mx"].into_iter().find(|old| option.starts_with(old)) {
        (old, format!("-X{}", &option[1..]))
    } else {
        return option;
    };
    context.notices.push(format!("Warning: {old} option is deprecated and may be removed in a future release."));
    new
}
