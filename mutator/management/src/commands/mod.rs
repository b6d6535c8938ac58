//! The diagnostic commands, which `jcmd` and the `DiagnosticCommand` bean run.
//!
//! Invariant: a mistake in a command is an `IllegalArgumentException` that names it.

mod arguments;
mod bean;
mod table;

use craton_runtime::{JavaResult, Thread, Thrown};

use arguments::{Arguments, Kind, Parameter};
pub use bean::COMMAND_BEAN;
use table::COMMANDS;

struct Command {
    name: &'static str,
    description: &'static str,
    parameters: &'static [Parameter],
    run: fn(&'static Thread, &Arguments) -> JavaResult<String>,
}

fn refuse(thread: &Thread, reason: impl std::fmt::Display) -> Thrown {
    thread.throw("java/lang/IllegalArgumentException", reason)
}

fn find(thread: &Thread, name: &str) -> JavaResult<&'static Command> {
    let found = COMMANDS.iter().find(|command| command.name == name);
    found.ok_or_else(|| refuse(thread, format_args!("Unknown diagnostic command {name}; try help")))
}

fn split(thread: &Thread, line: &str) -> JavaResult<Vec<String>> {
    arguments::split(line).map_err(|reason| refuse(thread, reason))
}

pub fn run_command_line(thread: &'static Thread, line: &str) -> JavaResult<String> {
    run_command(thread, &split(thread, line)?)
}

/// The first word is the command's name.
pub fn run_command(thread: &'static Thread, words: &[String]) -> JavaResult<String> {
    let (name, words) = words.split_first().map_or(("help", &[][..]), |(name, words)| (name.as_str(), words));
    let command = find(thread, name)?;
    if matches!(words, [word] if ["-h", "-help", "--help"].contains(&word.as_str())) {
        return Ok(command.help());
    }
    (command.run)(thread, &Arguments::parse(command.parameters, words).map_err(|reason| refuse(thread, reason))?)
}

fn help(thread: &'static Thread, arguments: &Arguments) -> JavaResult<String> {
    if let Some(name) = arguments.get("command") {
        return Ok(find(thread, name)?.help());
    }
    let names: String = COMMANDS.iter().map(|command| format!("{}\n", command.name)).collect();
    let advice = "For more information about a specific command use 'help <command>'.";
    Ok(format!("The following commands are available:\n{names}\n{advice}\n"))
}

impl Command {
    fn help(&self) -> String {
        let usage = |parameter: &Parameter| match parameter.kind {
            Kind::Switch => format!(" [{}]", parameter.name),
            Kind::Text => format!(" [{}=<value>]", parameter.name),
            Kind::Required => format!(" <{}>", parameter.name),
            Kind::Optional => format!(" [<{}>]", parameter.name),
        };
        let syntax: String = self.parameters.iter().map(usage).collect();
        let lines: String = self.parameters.iter().map(|it| format!("\t{} : {}\n", it.name, it.description)).collect();
        format!("{0}\n{1}\n\nSyntax : {0}{syntax}\n{lines}", self.name, self.description)
    }
}
