//! What tools can ask for.

use craton_heap::Cause;
use craton_management::thread_dump;
use craton_runtime::{Handle, JavaResult, Thread, vm};

use crate::request::Request;

const FAILED: i32 = -1;
/// What loading an agent reports, from `HotSpotVirtualMachine`.
const BAD_JAR: i32 = 100;
const AGENT_FAILED: i32 = 102;

type Command = fn(&'static Thread) -> JavaResult<Vec<u8>>;

/// Those of `jcmd`.
const DIAGNOSTIC_COMMANDS: [(&str, Command); 6] = [
    ("GC.run", |thread| {
        thread.collect(Cause::Explicit);
        Ok(Vec::new())
    }),
    ("Thread.print", dump_threads),
    ("VM.system_properties", system_properties),
    ("VM.uptime", |_| Ok(format!("{:.3} s\n", vm().started.elapsed().as_secs_f64()).into())),
    ("VM.version", |_| Ok(format!("Craton version {}\n", env!("CARGO_PKG_VERSION")).into())),
    ("help", |_| {
        let names = DIAGNOSTIC_COMMANDS.map(|row| row.0).join("\n");
        Ok(format!("The following commands are available:\n{names}\n").into())
    }),
];

/// The status and the text of the answer.
pub fn run(thread: &'static Thread, Request { command, arguments }: &Request) -> (i32, Vec<u8>) {
    let refuse = |reason: String| (FAILED, reason.into_bytes());
    let answer = match (command.as_str(), arguments[0].as_str()) {
        ("getversion", _) => Ok(b"1".into()),
        ("threaddump", _) => dump_threads(thread),
        ("properties", _) => system_properties(thread),
        ("agentProperties", _) => serialized(thread, "serializeAgentPropertiesToByteArray"),
        ("load", "instrument") if vm().options.dynamic_agents == Some(false) => {
            let advice = "Use -XX:+EnableDynamicAgentLoading to launch target VM.";
            return refuse(format!("Dynamic agent loading is not enabled. {advice}"));
        }
        ("load", "instrument") => Ok(format!("return code: {}\n", load_agent(thread, &arguments[2])).into()),
        ("load", _) => return refuse("Craton does not have native JVMTI agents".into()),
        ("jcmd", line) => {
            let name = line.split_whitespace().next().unwrap_or("help");
            match DIAGNOSTIC_COMMANDS.iter().find(|row| row.0 == name) {
                Some((_, command)) => command(thread),
                None => return refuse(format!("Craton does not have the diagnostic command {name}")),
            }
        }
        _ => return refuse(format!("Craton does not have the operation {command}")),
    };
    answer.map_or_else(|thrown| refuse(thread.catch(thrown).class().to_string()), |text| (0, text))
}

fn dump_threads(thread: &'static Thread) -> JavaResult<Vec<u8>> {
    thread_dump(thread).map(String::into_bytes)
}

fn system_properties(thread: &'static Thread) -> JavaResult<Vec<u8>> {
    serialized(thread, "serializePropertiesToByteArray")
}

fn serialized(thread: &'static Thread, method: &str) -> JavaResult<Vec<u8>> {
    Ok(thread
        .call_static("jdk/internal/vm/VMSupport", method, "()[B", &[])?
        .handle()
        .map(Handle::to_vec)
        .unwrap_or_default())
}

/// `argument` is `jar[=options]`.
fn load_agent(thread: &'static Thread, argument: &str) -> i32 {
    let (jar, options) = argument.split_once('=').map_or((argument, None), |(jar, options)| (jar, Some(options)));
    let Err(thrown) = craton_instrument::start_attached_agent(thread, jar, options) else { return 0 };
    let exception = thread.catch(thrown);
    thread.report_uncaught(exception);
    let is_bad_jar = ["java/io/IOException", "java/lang/IllegalArgumentException"]
        .iter()
        .any(|name| exception.is_instance_of_named(name));
    if is_bad_jar { BAD_JAR } else { AGENT_FAILED }
}
