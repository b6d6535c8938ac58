//! The natives of the `DiagnosticCommand` bean.
//!
//! Invariant: as in HotSpot, a JMX client can neither dump the heap through it nor control the agent that serves it.

use craton_native::{NativeClass, natives, string_array};
use craton_runtime::{Handle, JavaResult, Thread, Value, class};

use super::{COMMANDS, Command, Kind, Parameter, find, refuse, run_command, split};

const INFO: &str = "com/sun/management/internal/DiagnosticCommandInfo";

pub const COMMAND_BEAN: NativeClass = natives!("com/sun/management/internal/DiagnosticCommandImpl" {
    // The notification says that the commands have changed, which they never do.
    "setNotificationEnabled" => |_: &Thread, _: Handle, _: bool| (),
    "getDiagnosticCommands" => |thread: &'static Thread, _: Handle| {
        string_array(thread, COMMANDS.iter().map(|command| command.name).filter(|name| is_exported(name)))
    },
    "getDiagnosticCommandInfo" => infos,
    "executeDiagnosticCommand" => execute,
});

fn is_exported(name: &str) -> bool {
    name != "GC.heap_dump" && !name.starts_with("ManagementAgent.")
}

fn execute(thread: &'static Thread, _: Handle, line: Handle) -> JavaResult<Handle> {
    let words = split(thread, &line.string())?;
    if let Some(name) = words.first().filter(|name| !is_exported(name)) {
        return Err(refuse(thread, format_args!("Unknown diagnostic command {name}")));
    }
    thread.new_string(&run_command(thread, &words)?)
}

fn infos(thread: &'static Thread, _: Handle, names: Handle) -> JavaResult<Handle> {
    let info = |index| {
        let name = thread.non_null(thread.element(names, index))?.string();
        new_info(thread, find(thread, &name)?).map(Some)
    };
    let infos = (0..names.length()).map(info).collect::<JavaResult<Vec<_>>>()?;
    thread.new_object_array(class!(thread, INFO)?, &infos)
}

fn new_info(thread: &'static Thread, command: &Command) -> JavaResult<Handle> {
    let (list, mut positions) = (thread.construct("java/util/ArrayList", "()V", &[])?, 0..);
    for parameter in command.parameters {
        let position = parameter.is_positional().then(|| positions.next()).flatten();
        let info = new_parameter_info(thread, parameter, position)?;
        thread.call_virtual("add", "(Ljava/lang/Object;)Z", &[list.into(), info.into()])?;
    }
    let impact = if command.name.starts_with("VM.") { "Low" } else { "Depends on the size of the program." };
    let text = |text| thread.new_string(text).map(Value::from);
    let arguments = [text(command.name)?, text(command.description)?, text(impact)?, true.into(), list.into()];
    thread.construct(INFO, "(Ljava/lang/String;Ljava/lang/String;Ljava/lang/String;ZLjava/util/List;)V", &arguments)
}

fn new_parameter_info(thread: &'static Thread, parameter: &Parameter, position: Option<i32>) -> JavaResult<Handle> {
    let text = |text| thread.new_string(text).map(Value::from);
    let arguments = [
        text(parameter.name)?,
        text(parameter.description)?,
        text(if parameter.kind == Kind::Switch { "BOOLEAN" } else { "STRING" })?,
        Value::NULL,
        (parameter.kind == Kind::Required).into(),
        position.is_none().into(),
        false.into(),
        position.unwrap_or(-1).into(),
    ];
    let descriptor = "(Ljava/lang/String;Ljava/lang/String;Ljava/lang/String;Ljava/lang/String;ZZZI)V";
    thread.construct("com/sun/management/internal/DiagnosticCommandArgumentInfo", descriptor, &arguments)
}
