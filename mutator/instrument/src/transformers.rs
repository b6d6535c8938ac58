//! Passes each class file through the agents' transformers, in the order in which the agents started.

use std::cell::RefCell;
use std::collections::BTreeMap;

use craton_layout::{BasicType, Symbol};
use craton_linker::package_name;
use craton_runtime::{Definition, Global, Handle, JavaResult, Thread, Value};
use parking_lot::Mutex;

/// The `InstrumentationImpl` of each agent that has ever had a transformer, by number.
static AGENTS: Mutex<BTreeMap<i64, Global>> = Mutex::new(BTreeMap::new());

thread_local! {
    /// The agents that this thread is in. One does not see the classes that its own transformers load.
    static ENTERED: RefCell<Vec<i64>> = const { RefCell::new(Vec::new()) };
}

pub fn set_active(_: &Thread, this: Handle, number: i64, _has_transformers: bool) {
    AGENTS.lock().entry(number).or_insert_with(|| Global::new(this));
}

pub fn transform(thread: &'static Thread, definition: &Definition<'_>) -> JavaResult<Option<Vec<u8>>> {
    let agents = AGENTS.lock().clone();
    let mut changed: Option<Vec<u8>> = None;
    for (number, agent) in agents {
        if ENTERED.try_with(|entered| entered.borrow().contains(&number)).unwrap_or(true) {
            continue;
        }
        ENTERED.with_borrow_mut(|entered| entered.push(number));
        let result = ask(thread, agent.handle(), definition, changed.as_deref().unwrap_or(definition.bytes));
        ENTERED.with_borrow_mut(Vec::pop);
        changed = result?.or(changed);
    }
    if let Some(module) = changed.as_ref().and_then(|_| named_module(thread, definition)) {
        // The new code may call the agent's classes, which are in unnamed modules.
        thread.call_static(
            "jdk/internal/module/Modules",
            "transformedByAgent",
            "(Ljava/lang/Module;)V",
            &[module.into()],
        )?;
    }
    Ok(changed)
}

fn named_module(thread: &'static Thread, definition: &Definition<'_>) -> Option<Handle> {
    let package = definition.loader.find_package(Symbol::find(package_name(definition.name?))?)?;
    thread.module_object(package.module.get().filter(|module| module.name.is_some())?)
}

fn ask(
    thread: &'static Thread,
    agent: Handle,
    definition: &Definition<'_>,
    bytes: &[u8],
) -> JavaResult<Option<Vec<u8>>> {
    let arguments = [
        agent.into(),
        named_module(thread, definition).into(),
        thread.loader_object(definition.loader).into(),
        definition.name.map(|name| thread.new_string_mutf8(name)).transpose()?.into(),
        Value::Ref(None),
        definition.protection_domain.into(),
        thread.new_primitive_array(BasicType::Byte, bytes)?.into(),
        false.into(),
    ];
    let descriptor = "(Ljava/lang/Module;Ljava/lang/ClassLoader;Ljava/lang/String;Ljava/lang/Class;\
                      Ljava/security/ProtectionDomain;[BZ)[B";
    Ok(thread.call_virtual("transform", descriptor, &arguments)?.handle().map(Handle::to_vec))
}
