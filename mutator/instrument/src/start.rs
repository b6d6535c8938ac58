//! Starts an agent from the manifest of its jar.

use std::path::Path;

use craton_runtime::{Handle, JavaResult, Thread, Value, vm};

use crate::{INSTRUMENTATION, search_path};

/// Calls `premain` of each `-javaagent`.
pub fn start_agents(thread: &'static Thread) -> JavaResult<()> {
    vm().options.java_agents.iter().try_for_each(|agent| {
        let jar = thread.new_string(&agent.jar.to_string_lossy())?;
        search_path::append_to_system(thread, jar)?;
        let options = agent.options.as_deref().map(|options| thread.new_string(options)).transpose()?;
        start(thread, jar, "Premain-Class", "loadClassAndCallPremain", options)
    })
}

/// For the `Launcher-Agent-Class` of an executable jar.
pub fn start_launcher_agent(thread: &'static Thread, jar: Handle) -> JavaResult<()> {
    start(thread, jar, "Launcher-Agent-Class", "loadClassAndCallAgentmain", Some(thread.new_string("")?))
}

fn start(
    thread: &'static Thread,
    jar: Handle,
    class_attribute: &str,
    caller: &str,
    options: Option<Handle>,
) -> JavaResult<()> {
    let file = search_path::open_jar(thread, jar)?;
    let manifest = thread.call_virtual("getManifest", "()Ljava/util/jar/Manifest;", &[file.into()])?;
    thread.call_virtual("close", "()V", &[file.into()])?;
    let attribute = |name: &str| {
        if manifest.handle().is_none() {
            return Ok(None);
        }
        let attributes = thread.call_virtual("getMainAttributes", "()Ljava/util/jar/Attributes;", &[manifest])?;
        let arguments = [attributes, thread.new_string(name)?.into()];
        let value = thread.call_virtual("getValue", "(Ljava/lang/String;)Ljava/lang/String;", &arguments)?;
        Ok(value.handle().map(Handle::string))
    };
    let jar = jar.string();
    let Some(class_name) = attribute(class_attribute)? else {
        let message = format!("Failed to find {class_attribute} manifest attribute in {jar}");
        return Err(thread.throw("java/lang/IllegalArgumentException", message));
    };
    for entry in attribute("Boot-Class-Path")?.unwrap_or_default().split_whitespace() {
        let path = Path::new(&jar).with_file_name("").join(entry);
        if path.is_file() {
            search_path::append_to_boot(thread, thread.new_string(&path.to_string_lossy())?)?;
        }
    }
    let instrumentation = thread.construct(
        INSTRUMENTATION,
        "(JZZZ)V",
        &[Value::Long(next_number()), false.into(), false.into(), false.into()],
    )?;
    let arguments = [instrumentation.into(), thread.new_string(class_name.trim())?.into(), options.into()];
    thread.call_virtual(caller, "(Ljava/lang/String;Ljava/lang/String;)V", &arguments).map(drop)
}

fn next_number() -> i64 {
    static NEXT: std::sync::atomic::AtomicI64 = std::sync::atomic::AtomicI64::new(0);
    NEXT.fetch_add(1, std::sync::atomic::Ordering::Relaxed)
}
