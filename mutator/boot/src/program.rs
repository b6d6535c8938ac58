//! Does what `java`'s launcher does once the VM is up: prints reports, loads the main class and calls `main`.

use std::os::unix::ffi::OsStrExt;

use craton_layout::{BasicType, Class, Ptr, Symbol};
use craton_options::{Program, Report};
use craton_runtime::{Handle, JavaResult, Thread, Value, offset, vm};

const HELPER: &str = "sun/launcher/LauncherHelper";

/// Gives the exit status.
pub fn run(thread: &Thread) -> JavaResult<i32> {
    let options = &vm().options;
    options.reports.iter().try_for_each(|report| print(thread, report))?;
    let Some(program) = &options.program else { return Ok(0) };
    let arguments =
        [true.into(), Value::Int(program.mode as i32), platform_string(thread, program.what.as_bytes())?.into()];
    let main_class =
        thread.call_static(HELPER, "checkAndLoadMain", "(ZILjava/lang/String;)Ljava/lang/Class;", &arguments)?;
    if !program.dry_run {
        call_main(thread, thread.non_null(main_class.handle())?.as_class(), program)?;
    }
    Ok(0)
}

fn print(thread: &Thread, report: &Report) -> JavaResult<()> {
    let options = &vm().options;
    match report {
        Report::Settings { option } => {
            let sizes = [options.initial_heap_bytes, options.max_heap_bytes, options.thread_stack_bytes];
            let [initial, max, stack] = sizes.map(|bytes| Value::Long(bytes.unwrap_or(0) as i64));
            let arguments = [true.into(), thread.new_string(option)?.into(), initial, max, stack];
            thread.call_static(HELPER, "showSettings", "(ZLjava/lang/String;JJJ)V", &arguments)
        }
        Report::ResolvedModules => thread.call_static(HELPER, "showResolvedModules", "()V", &[]),
        Report::ListModules => thread.call_static(HELPER, "listModules", "()V", &[]),
        Report::DescribeModule { name } => {
            thread.call_static(HELPER, "describeModule", "(Ljava/lang/String;)V", &[thread.new_string(name)?.into()])
        }
        Report::Version { to_stderr } => {
            thread.call_static("java/lang/VersionProps", "print", "(Z)V", &[(*to_stderr).into()])
        }
    }
    .map(drop)
}

fn platform_string(thread: &Thread, bytes: &[u8]) -> JavaResult<Option<Handle>> {
    let arguments = [true.into(), thread.new_primitive_array(BasicType::Byte, bytes)?.into()];
    Ok(thread.call_static(HELPER, "makePlatformString", "(Z[B)Ljava/lang/String;", &arguments)?.handle())
}

/// Calls whichever of the four forms of `main` the helper has found.
fn call_main(thread: &Thread, class: Ptr<Class>, program: &Program) -> JavaResult<()> {
    let helper = Handle::mirror(thread.boot_class(HELPER)?);
    let is_static = helper.get::<u8>(offset!(HELPER, "isStaticMain")) != 0;
    let takes_arguments = helper.get::<u8>(offset!(HELPER, "noArgMain")) == 0;
    let method = |name: &str, descriptor: &str| {
        thread.link_method(None, class, Symbol::intern(name), Symbol::intern(descriptor), class.is_interface())
    };
    thread.initialize(class)?;
    let main = method("main", if takes_arguments { "([Ljava/lang/String;)V" } else { "()V" })?;

    let mut arguments = Vec::new();
    if !is_static {
        arguments.push(thread.new_instance(class)?.into());
        thread.call(method("<init>", "()V")?, &arguments)?;
    }
    if takes_arguments {
        let strings = program.arguments.iter().map(|argument| platform_string(thread, argument.as_bytes()));
        let strings = strings.collect::<JavaResult<Vec<_>>>()?;
        arguments.push(thread.new_object_array(thread.boot_class("java/lang/String")?, &strings)?.into());
    }
    if is_static { thread.call(main, &arguments) } else { thread.dispatch(main, &arguments) }.map(drop)
}
