//! The command line and JDK discovery: from arguments and environment variables to a [`Command`].
//!
//! `craton run` is read in the two stages that `java` has. [`launch`] finds the program and spells each option as one
//! word; [`vm_options`] reads those words together with the ones from `JAVA_TOOL_OPTIONS` and `_JAVA_OPTIONS`.
//!
//! Invariant: nothing here prints, exits or reads the process's environment, so all of it runs in unit tests.

mod argument_file;
mod class_path;
mod error;
mod gc_log;
mod hotspot_flags;
mod jar;
mod java_home;
mod jdk;
mod launch;
mod module_options;
mod number;
mod tuning;
mod vm_options;
mod words;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use craton_options::VmOptions;
pub use error::LaunchError;
pub use java_home::{JDK_LINK, Launcher};
use launch::{Launch, Query};

const USAGE: &str = include_str!("usage.txt");

pub enum Command {
    Run(Box<VmOptions>),
    /// Repeats the compilation that the file holds.
    Replay(PathBuf),
    GpuStatus,
    /// Lists the files in this cache folder.
    CacheList(PathBuf),
    /// Removes them.
    CacheClean(PathBuf),
    /// Checks a cache file, and reports its sections.
    Inspect {
        file: PathBuf,
        as_json: bool,
    },
    Doctor {
        /// Or why there is none.
        jdk: Result<PathBuf, String>,
        cache: Option<PathBuf>,
    },
    /// Makes a Java home that runs this JDK's class library on Craton.
    JavaHome {
        jdk: PathBuf,
        folder: HomeFolder,
    },
    Ps,
    /// Watches the VM with this pid.
    Top(i32),
    /// Prints `text` and succeeds.
    Print {
        text: String,
        to_stderr: bool,
    },
}

pub enum HomeFolder {
    Named(PathBuf),
    /// One in this folder, with a name that Craton chooses.
    Below(PathBuf),
}

/// What parsing needs from the process, and what it has to say on the way.
pub struct Context<'a> {
    variable: &'a dyn Fn(&str) -> Option<OsString>,
    /// Lines for standard error, which precede the command's own output or error.
    pub notices: Vec<String>,
}

impl<'a> Context<'a> {
    /// `variable` looks an environment variable up.
    pub fn new(variable: &'a dyn Fn(&str) -> Option<OsString>) -> Self {
        Self { variable, notices: Vec::new() }
    }

    fn text(&self, name: &str) -> Option<String> {
        (self.variable)(name).map(|value| value.to_string_lossy().into_owned())
    }

    fn path(&self, name: &str) -> Option<PathBuf> {
        (self.variable)(name).filter(|value| !value.is_empty()).map(PathBuf::from)
    }

    /// Craton's part of an XDG base folder. The specification ignores a relative path.
    fn user_folder(&self, variable: &str, default: &str) -> Option<PathBuf> {
        let absolute = |name| self.path(name).filter(|path| path.is_absolute());
        Some(absolute(variable).or_else(|| Some(absolute("HOME")?.join(default)))?.join("craton"))
    }

    fn cache_folder(&self) -> Option<PathBuf> {
        let named = self.path("CRATON_CACHE_DIR").and_then(|folder| std::path::absolute(folder).ok());
        named.or_else(|| self.user_folder("XDG_CACHE_HOME", ".cache"))
    }

    fn warn(&mut self, message: impl std::fmt::Display) {
        self.notices.push(format!("Craton VM warning: {message}"));
    }
}

/// Parses a process's whole command line. `executable` is its file, which may be a launcher in a Java home.
pub fn parse_process(
    executable: &Path,
    mut arguments: impl Iterator<Item = OsString>,
    context: &mut Context,
) -> Result<Command, LaunchError> {
    let called = PathBuf::from(arguments.next().unwrap_or_default());
    // These are how Craton starts itself.
    let is_craton = called == Path::new("/proc/self/exe")
        || called.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"craton"));
    let launcher = [&called, executable].into_iter().find_map(|path| Launcher::named(path.file_name()?));
    match launcher.filter(|_| !is_craton) {
        Some(launcher) => {
            let home = executable.ancestors().nth(2).filter(|home| home.join(JDK_LINK).is_symlink());
            run(launcher.launch(arguments.collect(), context)?, home, context)
        }
        None => parse(arguments.collect(), context),
    }
}

/// Parses the arguments that follow `craton`.
pub fn parse(arguments: Vec<OsString>, context: &mut Context) -> Result<Command, LaunchError> {
    let mut arguments = arguments.into_iter();
    let Some(command) = arguments.next() else { return Err(LaunchError::launcher(USAGE.trim_end())) };
    let print = |text| Ok(Command::Print { text, to_stderr: false });
    match &*command.to_string_lossy() {
        "run" => run(Launcher::JAVA.launch(arguments.collect(), context)?, None, context),
        "replay" => match (arguments.next(), arguments.next()) {
            (Some(file), None) => Ok(Command::Replay(file.into())),
            _ => Err(LaunchError::launcher("Usage: craton replay <file>")),
        },
        "gpu" => match (arguments.next(), arguments.next()) {
            (Some(word), None) if word == "status" => Ok(Command::GpuStatus),
            _ => Err(LaunchError::launcher("Usage: craton gpu status")),
        },
        "cache" => cache(&arguments.collect::<Vec<_>>(), context),
        "inspect" => match arguments.partition::<Vec<_>, _>(|word| word == "--json") {
            (json, files) if files.len() == 1 => {
                Ok(Command::Inspect { file: (&files[0]).into(), as_json: !json.is_empty() })
            }
            _ => Err(LaunchError::launcher("Usage: craton inspect [--json] <file>")),
        },
        "doctor" | "ps" | "jdk" if arguments.len() > 0 => {
            Err(LaunchError::launcher(format!("Usage: craton {}", command.display())))
        }
        "doctor" => {
            let jdk = jdk::find(None, context).map(|jdk| jdk.home).map_err(|error| error.stderr);
            Ok(Command::Doctor { jdk, cache: context.cache_folder() })
        }
        "java-home" => java_home(&arguments.collect::<Vec<_>>(), context),
        "ps" => Ok(Command::Ps),
        "top" => match (arguments.next().and_then(|pid| pid.to_str()?.parse().ok()), arguments.next()) {
            (Some(pid @ 1..), None) => Ok(Command::Top(pid)),
            _ => Err(LaunchError::launcher("Usage: craton top <pid>")),
        },
        "jdk" => print(format!("{}\n", jdk::find(None, context)?.home.display())),
        "help" | "--help" | "-h" => print(USAGE.into()),
        "--version" | "-V" => print(format!("craton {}\n", env!("CARGO_PKG_VERSION"))),
        other => Err(LaunchError::launcher(format!(
            "Error: unknown command '{other}'\nJava's options and the program go after 'craton run'; see 'craton --help'."
        ))),
    }
}

fn cache(arguments: &[OsString], context: &Context) -> Result<Command, LaunchError> {
    let command = match arguments {
        [word] if word == "list" => Command::CacheList,
        [word] if word == "clean" => Command::CacheClean,
        _ => return Err(LaunchError::launcher("Usage: craton cache list|clean")),
    };
    let none = || LaunchError::launcher("Error: there is no cache; set CRATON_CACHE_DIR, XDG_CACHE_HOME or HOME");
    context.cache_folder().map(command).ok_or_else(none)
}

fn java_home(arguments: &[OsString], context: &mut Context) -> Result<Command, LaunchError> {
    let folder = match arguments {
        [] => context.user_folder("XDG_DATA_HOME", ".local/share").map(|data| HomeFolder::Below(data.join("homes"))),
        [folder] if !folder.as_encoded_bytes().starts_with(b"-") => Some(HomeFolder::Named(folder.into())),
        _ => return Err(LaunchError::launcher("Usage: craton java-home [<folder>]")),
    };
    let folder = folder.ok_or_else(|| LaunchError::launcher("Error: HOME is not set; name a folder for the home"))?;
    Ok(Command::JavaHome { jdk: jdk::find(None, context)?.home, folder })
}

/// `home` is the Java home whose launcher has been started.
fn run(launch: Launch, home: Option<&Path>, context: &mut Context) -> Result<Command, LaunchError> {
    if let Some(Query::Help { to_stderr }) = launch.query {
        return Ok(Command::Print { text: USAGE.into(), to_stderr });
    }
    let (mut options, named_jdk) = vm_options::parse(launch.vm_arguments, context)?;
    let jdk = jdk::find(named_jdk.as_deref().or(home), context)?;
    if let Some(Query::FullVersion { to_stderr }) = launch.query {
        let version = jdk.runtime_version();
        let text =
            if to_stderr { format!("openjdk full version \"{version}\"\n") } else { format!("openjdk {version}\n") };
        return Ok(Command::Print { text, to_stderr });
    }
    if let Some(Query::InternalVersion) = launch.query {
        let (own, runtime) = (env!("CARGO_PKG_VERSION"), jdk.runtime_version());
        let text = format!("Craton 64-Bit VM ({own}) for linux-amd64 JRE ({runtime})\n");
        return Ok(Command::Print { text, to_stderr: false });
    }
    if launch.program.is_none() && launch.query.is_none() {
        return Err(LaunchError::launcher(USAGE.trim_end()));
    }
    options.jdk_home = jdk.home;
    options.java_home = home.filter(|_| named_jdk.is_none()).map(Path::to_owned);
    options.reports = launch.reports;
    options.program = launch.program;
    Ok(Command::Run(Box::new(options)))
}
