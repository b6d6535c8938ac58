//! What tools can ask for. Most operations are older spellings of a diagnostic command.

use craton_management::{describe_flag, print_dumps, run_command, run_command_line, set_flag, thread_dump};
use craton_runtime::{Handle, JavaResult, Thread, vm};

use crate::request::Request;

const FAILED: i32 = -1;
/// What loading an agent reports, from `HotSpotVirtualMachine`.
const BAD_JAR: i32 = 100;
const AGENT_FAILED: i32 = 102;

/// The status and the text of the answer.
pub fn run(thread: &'static Thread, Request { command, arguments }: &Request) -> (i32, String) {
    let refuse = |reason: String| (FAILED, reason + "\n");
    let diagnose = |words: &[&str]| {
        run_command(thread, &words.iter().filter(|word| !word.is_empty()).map(|&word| word.into()).collect::<Vec<_>>())
    };
    let all = |choice: &str| if choice == "-all" { "-all" } else { "" };
    let [first, second, third] = arguments.each_ref().map(String::as_str);
    let answer = match command.as_str() {
        "getversion" => Ok("1".into()),
        "jcmd" => run_command_line(thread, first),
        "threaddump" => Ok(thread_dump(thread, first.contains('l'))),
        "datadump" => {
            print_dumps(thread);
            Ok(String::new())
        }
        "properties" => diagnose(&["VM.system_properties"]),
        "agentProperties" => agent_properties(thread),
        "printflag" => Ok(describe_flag(first)),
        "setflag" => return set_flag(first, second).map_or_else(refuse, |()| (0, String::new())),
        "dumpheap" => {
            let level = if third.is_empty() { String::new() } else { format!("-gz={third}") };
            diagnose(&["GC.heap_dump", &format!("filename={first}"), all(second), &level])
        }
        "inspectheap" => diagnose(&["GC.class_histogram", all(first)]).and_then(|text| redirect(thread, text, second)),
        "load" if first != "instrument" => return refuse("Craton does not have native JVMTI agents".into()),
        "load" if vm().options.dynamic_agents == Some(false) => {
            let advice = "Use -XX:+EnableDynamicAgentLoading to launch target VM.";
            return refuse(format!("Dynamic agent loading is not enabled. {advice}"));
        }
        "load" => Ok(format!("return code: {}\n", load_agent(thread, third))),
        _ => return refuse(format!("Craton does not have the operation {command}")),
    };
    let explain = |exception: Handle| match thread.message_of(exception) {
        Some(message) => format!("{}: {message}", exception.class()),
        None => exception.class().to_string(),
    };
    answer.map_or_else(|thrown| refuse(explain(thread.catch(thrown))), |text| (0, text))
}

/// Writes the answer to a file instead, if one is named.
fn redirect(thread: &'static Thread, text: String, path: &str) -> JavaResult<String> {
    if path.is_empty() {
        return Ok(text);
    }
    thread.blocked(|| std::fs::write(path, text)).map_err(|error| thread.throw("java/io/IOException", error))?;
    Ok(format!("Heap inspection file created: {path}\n"))
}

fn agent_properties(thread: &'static Thread) -> JavaResult<String> {
    let bytes = thread.call_static("jdk/internal/vm/VMSupport", "serializeAgentPropertiesToByteArray", "()[B", &[])?;
    Ok(String::from_utf8_lossy(&bytes.handle().map(Handle::to_vec).unwrap_or_default()).into_owned())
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
