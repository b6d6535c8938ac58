//! Passes a class file through the agents' transformers, in the order in which the agents started.

use std::cell::RefCell;

use craton_layout::{BasicType, Class, Ptr, Symbol};
use craton_linker::package_name;
use craton_runtime::{Definition, Handle, JavaResult, Thread, Transformed};

use crate::agent::{AGENTS, Round};

thread_local! {
    /// The agents that this thread is in. One does not see the classes that its own transformers load.
    static ENTERED: RefCell<Vec<usize>> = const { RefCell::new(Vec::new()) };
}

/// Why a class file is transformed.
#[derive(Clone, Copy)]
pub enum Reason {
    Loading,
    Redefining(Ptr<Class>),
    Retransforming(Ptr<Class>),
}

/// `None` if no transformer has changed the file.
pub fn transform(
    thread: &'static Thread,
    definition: &Definition<'_>,
    reason: Reason,
) -> JavaResult<Option<Transformed>> {
    let (subject, once) = match reason {
        Reason::Loading => (None, run_round(thread, definition, None, Round::Once)?),
        Reason::Redefining(class) => (Some(class), run_round(thread, definition, Some(class), Round::Once)?),
        Reason::Retransforming(class) => (Some(class), None),
    };
    let input = once.as_deref().unwrap_or(definition.bytes);
    let repeatable = run_round(thread, &Definition { bytes: input, ..*definition }, subject, Round::Repeatable)?;
    let retransformation_input = repeatable.is_some().then(|| input.to_vec());
    let Some(bytes) = repeatable.or(once) else { return Ok(None) };
    if let Some(module) = named_module(thread, definition) {
        // The new code may call the agent's classes, which are in unnamed modules.
        let (modules, descriptor) = ("jdk/internal/module/Modules", "(Ljava/lang/Module;)V");
        thread.call_static(modules, "transformedByAgent", descriptor, &[module.into()])?;
    }
    Ok(Some(Transformed { bytes, retransformation_input }))
}

fn run_round(
    thread: &'static Thread,
    definition: &Definition<'_>,
    subject: Option<Ptr<Class>>,
    round: Round,
) -> JavaResult<Option<Vec<u8>>> {
    let agents: Vec<_> = (AGENTS.lock().iter().enumerate())
        .filter(|(_, agent)| agent.has_transformers[round as usize])
        .filter_map(|(number, agent)| Some((number, agent.instrumentation?)))
        .collect();
    let mut changed: Option<Vec<u8>> = None;
    for (number, agent) in agents {
        if ENTERED.try_with(|entered| entered.borrow().contains(&number)).unwrap_or(true) {
            continue;
        }
        let current = Definition { bytes: changed.as_deref().unwrap_or(definition.bytes), ..*definition };
        ENTERED.with_borrow_mut(|entered| entered.push(number));
        let result = thread.scope(|| ask(thread, agent.handle(), &current, subject, round));
        ENTERED.with_borrow_mut(Vec::pop);
        changed = result?.or(changed);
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
    subject: Option<Ptr<Class>>,
    round: Round,
) -> JavaResult<Option<Vec<u8>>> {
    let arguments = [
        agent.into(),
        named_module(thread, definition).into(),
        thread.loader_object(definition.loader).into(),
        definition.name.map(|name| thread.new_string_mutf8(name)).transpose()?.into(),
        subject.map(Handle::mirror).into(),
        definition.protection_domain.into(),
        thread.new_primitive_array(BasicType::Byte, definition.bytes)?.into(),
        (round == Round::Repeatable).into(),
    ];
    let descriptor = "(Ljava/lang/Module;Ljava/lang/ClassLoader;Ljava/lang/String;Ljava/lang/Class;\
                      Ljava/security/ProtectionDomain;[BZ)[B";
    Ok(thread.call_virtual("transform", descriptor, &arguments)?.handle().map(Handle::to_vec))
}
