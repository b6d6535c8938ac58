//! The thread dump that `SIGQUIT` prints, in HotSpot's format. Where HotSpot gives an object's address, this gives
//! its identity hash.

use std::fmt::Write;
use std::sync::atomic::Ordering::Relaxed;

use craton_runtime::{Activation, Handle, JavaResult, Thread, Value, offset, vm};

use crate::snapshot::{self, ThreadSnapshot, Wait, id_of};

pub fn thread_dump(thread: &'static Thread) -> JavaResult<String> {
    let snapshots = snapshot::take(thread, vm().options.stack_trace_limit(), false);
    let mut text = format!("Full thread dump Craton ({}):\n\n", env!("CARGO_PKG_VERSION"));
    for snapshot in &snapshots {
        text += &heading(thread, snapshot)?;
        text += &stack(thread, snapshot);
    }
    let deadlocked = snapshot::deadlocked(&snapshots, true);
    if !deadlocked.is_empty() {
        text += "Found Java-level deadlock:\n=============================\n";
    }
    for (waiter, obstacle) in deadlocked.iter().filter_map(|each| Some((each.object, each.obstacle?))) {
        let (waiter, owner) =
            (name(thread, waiter), obstacle.owner.map(|owner| name(thread, owner)).unwrap_or_default());
        let lock = describe(thread, obstacle.object);
        let _ = writeln!(text, "\"{waiter}\":\n  waiting to lock {lock},\n  which is held by \"{owner}\"\n");
    }
    Ok(text)
}

fn name(thread: &'static Thread, java_thread: Handle) -> String {
    thread.get_ref(java_thread, offset!("java/lang/Thread", "name")).map(Handle::string).unwrap_or_default()
}

fn describe(thread: &'static Thread, object: Handle) -> String {
    format!("<{:#018x}> (a {})", thread.identity_hash(object), object.class())
}

fn heading(thread: &'static Thread, snapshot: &ThreadSnapshot) -> JavaResult<String> {
    let ask = |name, descriptor| thread.call_virtual(name, descriptor, &[snapshot.object.into()]).map(Value::int);
    let (daemon, priority) = (if ask("isDaemon", "()Z")? != 0 { " daemon" } else { "" }, ask("getPriority", "()I")?);
    let state = thread.call_static(
        "jdk/internal/misc/VM",
        "toThreadState",
        "(I)Ljava/lang/Thread$State;",
        &[snapshot.status.into()],
    )?;
    let state = thread.non_null(thread.call_virtual("name", "()Ljava/lang/String;", &[state])?.handle())?.string();
    let (name, id, os_id) =
        (name(thread, snapshot.object), id_of(snapshot.object), snapshot.thread.statistics.os_id.load(Relaxed));
    Ok(format!("\"{name}\" #{id} [{os_id}]{daemon} prio={priority} nid={os_id}\n   java.lang.Thread.State: {state}\n"))
}

fn stack(thread: &'static Thread, snapshot: &ThreadSnapshot) -> String {
    let frames = snapshot
        .frames
        .iter()
        .map(|&frame| format!("at {}.{}({})", frame.method.class, frame.method.name, place(frame)));
    let mut lines: Vec<_> = frames.collect();
    if let Some(obstacle) = snapshot.obstacle {
        let verb = match obstacle.kind {
            Wait::Entering => "waiting to lock",
            Wait::Notification => "waiting on",
            Wait::Parked => "parking to wait for ",
        };
        lines.insert(lines.len().min(1), format!("- {verb} {}", describe(thread, obstacle.object)));
    }
    lines.extend(snapshot.monitors.iter().map(|&monitor| format!("- locked {}", describe(thread, monitor))));
    lines.iter().fold(String::new(), |text, line| text + "\t" + line + "\n") + "\n"
}

fn place(Activation { method, bci }: Activation) -> String {
    match (method.class.source_file, method.line_at(bci)) {
        _ if method.is_native() => "Native Method".to_owned(),
        (Some(file), Some(line)) => format!("{file}:{line}"),
        (Some(file), None) => file.to_string(),
        (None, _) => "Unknown Source".to_owned(),
    }
}
