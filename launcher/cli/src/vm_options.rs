//! The second stage of `craton run`: reads one-word VM options into [`VmOptions`].
//!
//! Invariant: options apply in the order `JAVA_TOOL_OPTIONS`, command line, `_JAVA_OPTIONS`, and the last one wins.

use std::fs::{self, File};
use std::num::NonZeroU32;
use std::path::{self, Path, PathBuf};

use craton_options::{GpuMode, JavaAgent, LogTopics, TierMode, VmOptions};

use crate::argument_file::split_variable;
use crate::tuning::{self, Tuning};
use crate::{Context, LaunchError, gc_log, module_options};

/// Options that only tune or trace HotSpot itself. One that ends in `*` stands for all that start so.
const WITHOUT_EFFECT: [&str; 11] = [
    "-Xshare:auto",
    "-Xshare:on",
    "-Xshare:off",
    "-Xlog",
    "-Xbatch",
    "-Xnoclassgc",
    "-Xdebug",
    "-Xcheck:jni",
    "-Xmaxf*",
    "-Xminf*",
    "-verbose:*",
];

/// Prefixes of the options that ask for something which Craton lacks. The first match names it.
const ABSENT: [(&str, &str); 6] = [
    ("-agentlib:jdwp", "the JDWP debugger agent"),
    ("-Xrunjdwp", "the JDWP debugger agent"),
    ("-agentlib:", "native JVMTI agents"),
    ("-agentpath:", "native JVMTI agents"),
    ("-Xrun", "native JVMTI agents"),
    ("-Xshare:dump", "HotSpot's class data sharing"),
];

/// Prefixes of the arguments that the launcher makes up, which `getInputArguments` leaves out.
const UNREPORTED: [&str; 3] = ["-Djava.class.path", "-Dsun.java.command", "-Dsun.java.launcher"];

#[derive(Default)]
struct Parser {
    options: VmOptions,
    tuning: Tuning,
    jdk: Option<PathBuf>,
}

/// Returns the options and the value of `--jdk`.
pub fn parse(arguments: Vec<String>, context: &mut Context) -> Result<(VmOptions, Option<PathBuf>), LaunchError> {
    let (first, last) = (variable("JAVA_TOOL_OPTIONS", context)?, variable("_JAVA_OPTIONS", context)?);
    let mut all = Vec::new();
    for argument in first.into_iter().chain(arguments).chain(last) {
        match options_file(&argument)? {
            Some(contents) => all.extend(contents),
            None => all.push(argument),
        }
    }
    let mut parser = Parser::default();
    // This flag covers the options before it too.
    let ignore = all.iter().rev().find_map(|argument| argument.strip_suffix("IgnoreUnrecognizedVMOptions"));
    parser.tuning.ignore_unrecognized = ignore == Some("-XX:+");
    parser.options.set_property("java.class.path", "");
    parser.options.cache_folder = context.cache_folder();
    parser.options.replay_folder = context.cache_folder().map(|folder| folder.join("replays"));
    for argument in all {
        // Programs pass their input arguments on to `java`, which would refuse Craton's own.
        if !parser.craton_option(&argument)? {
            parser.java_option(&argument, context)?;
            if !UNREPORTED.iter().any(|prefix| argument.starts_with(prefix)) {
                parser.options.input_arguments.push(argument);
            }
        }
    }
    parser.finish()
}

fn variable(name: &str, context: &mut Context) -> Result<Vec<String>, LaunchError> {
    let Some(text) = context.text(name) else { return Ok(Vec::new()) };
    context.notices.push(format!("Picked up {name}: {text}"));
    split(&text, name)
}

fn split(text: &str, source: &str) -> Result<Vec<String>, LaunchError> {
    split_variable(text).ok_or_else(|| LaunchError::option(format!("Unmatched quote in {source}")))
}

/// The options in the file that `argument` names, if it is `-XX:VMOptionsFile` or `-XX:Flags`.
fn options_file(argument: &str) -> Result<Option<Vec<String>>, LaunchError> {
    if let Some(path) = argument.strip_prefix("-XX:VMOptionsFile=") {
        let text = fs::read_to_string(path);
        split(&text.map_err(|_| LaunchError::option(format!("Could not open options file '{path}'")))?, path).map(Some)
    } else if let Some(path) = argument.strip_prefix("-XX:Flags=") {
        let text = fs::read_to_string(path);
        let text = text.map_err(|_| LaunchError::option(format!("Could not open settings file {path}")))?;
        let lines: Vec<_> = text.lines().filter(|line| !line.trim_start().starts_with('#')).collect();
        Ok(Some(split(&lines.join("\n"), path)?.iter().map(|flag| format!("-XX:{flag}")).collect()))
    } else {
        Ok(None)
    }
}

impl Parser {
    /// Applies `argument`, and tells whether it is one of Craton's own options.
    fn craton_option(&mut self, argument: &str) -> Result<bool, LaunchError> {
        match split_at_first(argument, '=') {
            ("--jdk", Some(folder)) => self.jdk = Some(folder.into()),
            ("--stats", Some(file)) => self.options.stats_file = Some(output_file("--stats", file)?),
            ("--profile", Some(file)) => self.options.profile_file = Some(output_file("--profile", file)?),
            ("--log", Some(topics)) => {
                self.options.log |= topics.split(',').map(log_topic).collect::<Result<_, _>>()?
            }
            ("--gc-stress", None) => self.options.gc_stress = Some(NonZeroU32::MIN),
            ("--gc-stress", Some(interval)) => {
                let invalid =
                    |_| LaunchError::option(format!("Invalid {argument}: give a number of allocations from 1"));
                self.options.gc_stress = Some(interval.parse().map_err(invalid)?);
            }
            ("--gpu", None) => self.options.gpu.mode = GpuMode::WhereItPays,
            ("--gpu", Some("always")) => self.options.gpu.mode = GpuMode::Always,
            ("--print-gpu-decisions", None) => self.options.gpu.print_decisions = true,
            ("--dump-ptx", Some(folder)) => self.options.gpu.ptx_folder = Some(folder.into()),
            ("--no-cache", None) => self.options.cache_folder = None,
            ("--make-boot-snapshot", None) => self.options.makes_boot_snapshot = true,
            ("--verify-ir", None) => self.options.verify_ir = true,
            ("--verify-heap", None) => self.options.verify_heap = true,
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn java_option(&mut self, argument: &str, context: &mut Context) -> Result<(), LaunchError> {
        if let Some(property) = argument.strip_prefix("-D") {
            return self.property(property, context);
        }
        if tuning::apply_size(&mut self.options, argument)? {
            return Ok(());
        }
        if let Some(flag) = argument.strip_prefix("-XX:") {
            return self.tuning.apply(&mut self.options, flag, context);
        }
        let known = match argument.starts_with("--") {
            true => self.long_option(argument, context)?,
            false => self.short_option(argument, context)?,
        };
        let matches =
            |pattern: &&str| pattern.strip_suffix('*').map_or(argument == *pattern, |p| argument.starts_with(p));
        if let Some((_, feature)) = ABSENT.iter().find(|(prefix, _)| argument.starts_with(prefix)) {
            Err(LaunchError::absent(argument, feature))
        } else if known || WITHOUT_EFFECT.iter().any(matches) || self.tuning.ignore_unrecognized {
            Ok(())
        } else {
            Err(LaunchError::option(format!("Unrecognized option: {argument}")))
        }
    }

    fn property(&mut self, property: &str, context: &mut Context) -> Result<(), LaunchError> {
        let (key, value) = property.split_once('=').unwrap_or((property, ""));
        if module_options::is_reserved(key) {
            context.warn(format_args!("Ignoring -D{key}, whose name is reserved for internal use."));
        } else if matches!(key, "java.ext.dirs" | "java.endorsed.dirs") && !value.is_empty() {
            return Err(LaunchError::option_on_stdout(format!(
                "-D{property} is not supported.  Use -classpath instead."
            )));
        } else {
            self.options.set_property(key, value);
        }
        Ok(())
    }

    fn long_option(&mut self, argument: &str, context: &mut Context) -> Result<bool, LaunchError> {
        match split_at_first(argument, '=') {
            ("--enable-preview", None) => self.options.enable_preview = true,
            ("--finalization", Some(value @ ("enabled" | "disabled"))) => {
                self.options.disable_finalization = value == "disabled";
            }
            ("--finalization", Some(value)) => {
                let message = format!("Invalid finalization value '{value}', must be 'disabled' or 'enabled'.");
                return Err(LaunchError::option(message));
            }
            ("--sun-misc-unsafe-memory-access", Some(value @ ("allow" | "warn" | "debug" | "deny"))) => {
                self.options.set_property("sun.misc.unsafe.memory.access", value);
            }
            (name @ "--sun-misc-unsafe-memory-access", Some(value)) => {
                return Err(LaunchError::option(format!("Value specified to {name} not recognized: '{value}'")));
            }
            ("--illegal-access", Some(_)) => {
                context.warn(format_args!("Ignoring option {argument}; support was removed in 17.0"));
            }
            (name, Some(value)) => return module_options::apply(&mut self.options, name, value),
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn short_option(&mut self, argument: &str, context: &mut Context) -> Result<bool, LaunchError> {
        let options = &mut self.options;
        let enables = argument.starts_with("-e");
        match split_at_first(argument, ':') {
            ("-ea" | "-enableassertions" | "-da" | "-disableassertions", target) => match target {
                Some(target) => options.assertions.add_rule(target, enables),
                None => options.assertions.user_default = enables,
            },
            ("-esa" | "-enablesystemassertions" | "-dsa" | "-disablesystemassertions", None) => {
                options.assertions.system_default = enables;
            }
            ("-Xint", None) => options.tiers = TierMode::Interpreter,
            ("-Xmixed", None) => options.tiers = TierMode::Tiered,
            ("-Xcomp", None) => options.tiers = TierMode::Eager,
            ("-Xrs", None) => options.reduce_signal_usage = true,
            ("-verbose", None | Some("class")) => options.log |= LogTopics::CLASS,
            ("-Xlog", Some(text)) => gc_log::apply(&mut options.gc_logs, text),
            ("-Xloggc", Some(path)) => gc_log::add(&mut options.gc_logs, gc_log::file(path, "")),
            ("-verbose", Some("gc")) => options.log |= LogTopics::GC,
            ("-Xverify", None | Some("all" | "remote")) => options.skip_verification = false,
            ("-Xverify", Some("none")) => {
                options.skip_verification = true;
                context.warn(
                    "Options -Xverify:none and -noverify were deprecated in JDK 13 and will likely be removed in a \
                     future release.",
                );
            }
            ("-Xverify", _) => {
                return Err(LaunchError::option(format!("Unrecognized verification option: {argument}")));
            }
            ("-Xbootclasspath/a", Some(path)) => {
                options.boot_class_path_append.extend(path.split(':').map(PathBuf::from))
            }
            (name @ ("-Xbootclasspath" | "-Xbootclasspath/p"), Some(_)) => {
                return Err(LaunchError::option_on_stdout(format!("{name} is no longer a supported option.")));
            }
            ("-javaagent", Some(agent)) => options.java_agents.push(java_agent(agent)?),
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn finish(self) -> Result<(VmOptions, Option<PathBuf>), LaunchError> {
        let Self { mut options, tuning, jdk } = self;
        tuning.finish(&mut options)?;
        if !options.java_agents.is_empty() {
            module_options::add_module(&mut options, "java.instrument");
        }
        if options.properties.iter().any(|(key, _)| key.starts_with("com.sun.management")) {
            module_options::add_module(&mut options, "jdk.management.agent");
        }
        if !options.boot_class_path_append.is_empty() {
            let entries: Vec<_> = options.boot_class_path_append.iter().map(|entry| entry.to_string_lossy()).collect();
            options.set_property("jdk.boot.class.path.append", entries.join(":"));
        }
        Ok((options, jdk))
    }
}

fn split_at_first(text: &str, separator: char) -> (&str, Option<&str>) {
    text.split_once(separator).map_or((text, None), |(name, value)| (name, Some(value)))
}

/// Checks the file's folder now, so that a long run does not end without its figures.
fn output_file(option: &str, name: &str) -> Result<PathBuf, LaunchError> {
    let file = path::absolute(name).ok().filter(|file| !file.is_dir() && file.parent().is_some_and(Path::is_dir));
    file.ok_or_else(|| LaunchError::option(format!("Invalid {option}={name}: name a file in a folder that exists")))
}

fn log_topic(name: &str) -> Result<LogTopics, LaunchError> {
    LogTopics::named().find(|(known, _)| known == name).map(|(_, topic)| topic).ok_or_else(|| {
        let known: Vec<_> = LogTopics::named().map(|(known, _)| known).collect();
        LaunchError::option(format!("Unrecognized log topic '{name}'; the topics are {}", known.join(", ")))
    })
}

fn java_agent(agent: &str) -> Result<JavaAgent, LaunchError> {
    let (jar, options) = split_at_first(agent, '=');
    if File::open(jar).is_err() {
        let stderr = format!("Error opening zip file or JAR manifest missing : {jar}\n");
        return Err(LaunchError {
            stderr,
            ..LaunchError::initialization("agent library failed Agent_OnLoad: instrument")
        });
    }
    Ok(JavaAgent { jar: jar.into(), options: options.map(str::to_owned) })
}
