//! The thread dump that `SIGQUIT` prints, in HotSpot's format.

use std::fmt::Write;

use craton_runtime::{Activation, Handle, JavaResult, Thread};

use crate::thread::stacks_of;

pub fn thread_dump(thread: &'static Thread) -> JavaResult<String> {
    let threads = thread.all_threads();
    let mut text = format!("Full thread dump Craton ({}):\n\n", env!("CARGO_PKG_VERSION"));
    for (&java_thread, stack) in threads.iter().zip(stacks_of(thread, &threads)) {
        let Some(stack) = stack else { continue };
        text += &heading(thread, java_thread)?;
        for frame in stack {
            let _ = writeln!(text, "\tat {}.{}({})", frame.method.class, frame.method.name, place(frame));
        }
        text.push('\n');
    }
    Ok(text)
}

fn heading(thread: &'static Thread, java_thread: Handle) -> JavaResult<String> {
    let ask = |name, descriptor| thread.call_virtual(name, descriptor, &[java_thread.into()]);
    let name = ask("getName", "()Ljava/lang/String;")?.handle().map(Handle::string).unwrap_or_default();
    let (id, priority) = (ask("threadId", "()J")?.long(), ask("getPriority", "()I")?.int());
    let daemon = if ask("isDaemon", "()Z")?.int() != 0 { " daemon" } else { "" };
    let state = ask("threadState", "()Ljava/lang/Thread$State;")?;
    let state =
        thread.call_virtual("name", "()Ljava/lang/String;", &[state])?.handle().map(Handle::string).unwrap_or_default();
    Ok(format!("\"{name}\" #{id}{daemon} prio={priority}\n   java.lang.Thread.State: {state}\n"))
}

fn place(Activation { method, bci }: Activation) -> String {
    match (method.class.source_file, method.line_at(bci)) {
        _ if method.is_native() => "Native Method".to_owned(),
        (Some(file), Some(line)) => format!("{file}:{line}"),
        (Some(file), None) => file.to_string(),
        (None, _) => "Unknown Source".to_owned(),
    }
}
