//! The `craton` executable: the mutator when a user starts it, and the supervisor or a service when Craton does.

use std::env;
use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;

use craton_cli::{Command, Context};
use craton_link::{ServiceKind, Services};
use craton_options::GpuMode;

pub fn main() -> ExitCode {
    let served = craton_supervisor::run_if_spawned(|kind, rendezvous| match kind {
        ServiceKind::Jit => craton_jit::serve(rendezvous),
        ServiceKind::Gc => craton_collector::serve(rendezvous),
    });
    served.or_else(craton_broker::run_if_spawned).or_else(craton_cache::run_if_spawned).unwrap_or_else(launch)
}

fn launch() -> ExitCode {
    let mut context = Context::new(&|name| env::var_os(name));
    let command = craton_cli::parse_process(&env::current_exe().unwrap_or_default(), env::args_os(), &mut context);
    for notice in context.notices {
        print(io::stderr(), &(notice + "\n"));
    }
    match command {
        Ok(Command::Run(mut options)) => {
            options.gpu.lacks_driver = options.gpu.mode != GpuMode::Off && !craton_broker::has_driver();
            craton_boot::run(*options, Services::new())
        }
        Ok(Command::GpuStatus) => return report(craton_broker::status(), "ask the GPU broker"),
        Ok(Command::CacheList(folder)) => {
            return report(craton_cache::list(&folder), format_args!("use the cache {}", folder.display()));
        }
        Ok(Command::CacheClean(folder)) => {
            return report(craton_cache::clean(&folder), format_args!("clean the cache {}", folder.display()));
        }
        Ok(Command::Inspect { file, as_json }) => {
            return report(craton_cache::inspect(&file, as_json), format_args!("use {}", file.display()));
        }
        Ok(Command::Doctor { jdk, cache }) => {
            let (text, can_run) = craton_tools::doctor(jdk, cache);
            print(io::stdout(), &text);
            return if can_run { ExitCode::SUCCESS } else { ExitCode::FAILURE };
        }
        Ok(Command::JavaHome { jdk, folder }) => {
            return report(craton_tools::java_home(&jdk, folder), "make the Java home");
        }
        Ok(Command::Ps) => return report(craton_tools::ps(), "list the processes"),
        Ok(Command::Top(pid)) => return report(craton_tools::top(pid), format_args!("watch process {pid}")),
        Ok(Command::Replay(file)) => {
            if let Err(error) = craton_jit::replay(&file) {
                print(io::stderr(), &format!("Error: {error:#}\n"));
                return ExitCode::FAILURE;
            }
        }
        Ok(Command::Print { text, to_stderr: true }) => print(io::stderr(), &text),
        Ok(Command::Print { text, to_stderr: false }) => print(io::stdout(), &text),
        Err(error) => {
            print(io::stdout(), &error.stdout);
            print(io::stderr(), &error.stderr);
            return ExitCode::from(error.status);
        }
    }
    ExitCode::SUCCESS
}

/// Prints what a command has found, or why it could not do its `task`.
fn report(result: Result<String, impl Display>, task: impl Display) -> ExitCode {
    match &result {
        Ok(text) => print(io::stdout(), text),
        Err(error) => print(io::stderr(), &format!("Error: cannot {task}: {error:#}\n")),
    }
    if result.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// A closed stream, as in `craton --help | head -1`, is no reason to panic.
fn print(mut stream: impl Write, text: &str) {
    let _ = stream.write_all(text.as_bytes());
}
