//! Each diagnostic command, under HotSpot's name and with its parameters.

use craton_heap::Cause;
use craton_options::with_process_id;
use craton_runtime::{Handle, JavaResult, Thread, Value, vm};

use super::Kind::{Optional, Required, Switch, Text};
use super::{Arguments, Command, Kind, Parameter, help, refuse};
use crate::{flags, jmx_agent, memory, out_of_memory, thread_dump};

const SUCCESS: &str = "Command executed successfully\n";
const ALL: Parameter = parameter("-all", Switch, "Do not collect first. Only reachable objects are reported.");
const OVERWRITE: Parameter = parameter("-overwrite", Switch, "Replace the file if it exists.");
const PARALLEL: Parameter = parameter("-parallel", Text, "Has no effect.");

const fn parameter(name: &'static str, kind: Kind, description: &'static str) -> Parameter {
    Parameter { name, kind, description }
}

pub(super) static COMMANDS: &[Command] = &[
    Command {
        name: "GC.class_histogram",
        description: "Print the number and the bytes of each class's instances.",
        parameters: &[ALL, PARALLEL],
        run: |thread, arguments| {
            collect_unless_all(thread, arguments);
            Ok(craton_heap_dump::class_histogram(thread))
        },
    },
    Command {
        name: "GC.heap_dump",
        description: "Write the heap to a file, in the HPROF format.",
        parameters: &[
            ALL,
            parameter("-gz", Text, "Compress with gzip, at a level from 1 to 9."),
            OVERWRITE,
            PARALLEL,
            parameter("filename", Required, "The file; %p stands for the process's ID."),
        ],
        run: dump_heap,
    },
    Command {
        name: "GC.heap_info",
        description: "Print the usage of each memory pool.",
        parameters: &[],
        run: |_, _| Ok(memory::describe_pools()),
    },
    Command {
        name: "GC.run",
        description: "Collect the whole heap.",
        parameters: &[],
        run: |thread, _| {
            thread.collect(Cause::Explicit);
            Ok(SUCCESS.into())
        },
    },
    Command {
        name: "GC.run_finalization",
        description: "Call java.lang.System.runFinalization().",
        parameters: &[],
        run: |thread, _| thread.call_static("java/lang/System", "runFinalization", "()V", &[]).map(|_| SUCCESS.into()),
    },
    Command {
        name: "ManagementAgent.start",
        description: "Start the agent for remote JMX clients.",
        parameters: &[
            parameter("config.file", Text, "The file of its properties."),
            parameter("jmxremote.*", Text, "The property com.sun.management.jmxremote.*"),
            parameter("jdp.*", Text, "The property com.sun.management.jdp.*"),
        ],
        run: |thread, arguments| {
            let settings = arguments.0.iter().map(|(name, value)| format!("com.sun.management.{name}={value}"));
            let settings = thread.new_string(&settings.collect::<Vec<_>>().join(","))?.into();
            jmx_agent::call(thread, "startRemoteManagementAgent", "(Ljava/lang/String;)V", &[settings])?;
            Ok(SUCCESS.into())
        },
    },
    Command {
        name: "ManagementAgent.start_local",
        description: "Start the agent for local JMX clients.",
        parameters: &[],
        run: |thread, _| jmx_agent::call(thread, "startLocalManagementAgent", "()V", &[]).map(|_| SUCCESS.into()),
    },
    Command {
        name: "ManagementAgent.status",
        description: "Print the state of the JMX agent.",
        parameters: &[],
        run: |thread, _| {
            let status = jmx_agent::call(thread, "getManagementAgentStatus", "()Ljava/lang/String;", &[])?;
            Ok(status.handle().map(Handle::string).unwrap_or_default())
        },
    },
    Command {
        name: "ManagementAgent.stop",
        description: "Stop the agent for remote JMX clients.",
        parameters: &[],
        run: |thread, _| jmx_agent::call(thread, "stopRemoteManagementAgent", "()V", &[]).map(|_| SUCCESS.into()),
    },
    Command {
        name: "Thread.dump_to_file",
        description: "Write the stacks of all threads, virtual ones included, to a file.",
        parameters: &[
            parameter("-format", Text, "plain or json."),
            OVERWRITE,
            parameter("filepath", Required, "The file; %p stands for the process's ID."),
        ],
        run: |thread, arguments| {
            let method = if arguments.text("-format") == "json" { "dumpThreadsToJson" } else { "dumpThreads" };
            let path = thread.new_string(&with_process_id(arguments.text("filepath")))?;
            let arguments = [path.into(), arguments.is_on("-overwrite").into()];
            thread.call_static("jdk/internal/vm/ThreadDumper", method, "(Ljava/lang/String;Z)[B", &arguments).map(text)
        },
    },
    Command {
        name: "Thread.print",
        description: "Print the stacks and locks of all platform threads, and their deadlocks.",
        parameters: &[
            parameter("-l", Switch, "Also print the locks of java.util.concurrent that each thread holds."),
            parameter("-e", Switch, "Has no effect."),
        ],
        run: |thread, arguments| Ok(thread_dump(thread, arguments.is_on("-l"))),
    },
    Command {
        name: "Thread.vthread_scheduler",
        description: "Print the state of the scheduler of virtual threads.",
        parameters: &[],
        run: |thread, _| {
            thread.call_static("jdk/internal/vm/JcmdVThreadCommands", "printScheduler", "()[B", &[]).map(text)
        },
    },
    Command {
        name: "VM.command_line",
        description: "Print the command line that started the VM.",
        parameters: &[],
        run: |_, _| {
            let options = &vm().options;
            let [command, class_path] =
                ["sun.java.command", "java.class.path"].map(|key| options.property(key).unwrap_or_default());
            let given = options.input_arguments.join(" ");
            Ok(format!(
                "VM Arguments:\njvm_args: {given}\njava_command: {command}\njava_class_path (initial): {class_path}\n"
            ))
        },
    },
    Command {
        name: "VM.flags",
        description: "Print the flags that do not have their default values.",
        parameters: &[parameter("-all", Switch, "Print all flags that were given or have a meaning in Craton.")],
        run: |_, arguments| Ok(if arguments.is_on("-all") { flags::flag_table() } else { flags::changed_flags() }),
    },
    Command {
        name: "VM.set_flag",
        description: "Change a manageable flag.",
        parameters: &[parameter("name", Required, "The flag."), parameter("value", Optional, "Its new value.")],
        run: |thread, arguments| {
            let outcome = flags::set_flag(arguments.text("name"), arguments.text("value"));
            outcome.map(|()| SUCCESS.into()).map_err(|reason| refuse(thread, reason))
        },
    },
    Command {
        name: "VM.system_properties",
        description: "Print the system properties.",
        parameters: &[],
        run: |thread, _| {
            thread.call_static("jdk/internal/vm/VMSupport", "serializePropertiesToByteArray", "()[B", &[]).map(text)
        },
    },
    Command {
        name: "VM.uptime",
        description: "Print the time since the VM started.",
        parameters: &[],
        run: |_, _| Ok(format!("{:.3} s\n", vm().started.elapsed().as_secs_f64())),
    },
    Command {
        name: "VM.version",
        description: "Print the versions of the VM and the JDK.",
        parameters: &[],
        run: |thread, _| {
            let jdk = jdk_version(thread)?;
            Ok(format!("Craton 64-Bit VM version {}\nJDK {jdk}\n", env!("CARGO_PKG_VERSION")))
        },
    },
    Command {
        name: "help",
        description: "List the commands, or describe one.",
        parameters: &[parameter("command", Optional, "The command to describe.")],
        run: help,
    },
];

/// Of a `byte[]` in UTF-8.
fn text(bytes: Value) -> String {
    String::from_utf8_lossy(&bytes.handle().map(Handle::to_vec).unwrap_or_default()).into_owned()
}

fn jdk_version(thread: &'static Thread) -> JavaResult<String> {
    let key = thread.new_string("java.version")?.into();
    let version =
        thread.call_static("java/lang/System", "getProperty", "(Ljava/lang/String;)Ljava/lang/String;", &[key]);
    Ok(version?.handle().map(Handle::string).unwrap_or_default())
}

fn collect_unless_all(thread: &'static Thread, arguments: &Arguments) {
    if !arguments.is_on("-all") {
        thread.collect(Cause::Explicit);
    }
}

fn dump_heap(thread: &'static Thread, arguments: &Arguments) -> JavaResult<String> {
    let level = match arguments.get("-gz").map(str::parse) {
        None => 0,
        Some(Ok(level @ 1..=9)) => level,
        Some(_) => return Err(refuse(thread, "The compression level must be from 1 to 9.")),
    };
    collect_unless_all(thread, arguments);
    let path = with_process_id(arguments.text("filename"));
    let outcome = out_of_memory::dump_heap(thread, path.clone().into(), arguments.is_on("-overwrite"), level);
    Ok(format!("Dumping heap to {path} ...\n{outcome}\n"))
}
