//! Resolves pool entries ahead of the program, for code that an earlier run has compiled (JVMS 5.4 allows that).
//!
//! The ordinary resolution runs, but each step that the program could notice refuses to, and nothing remembers the
//! refusal. The entry then stays as it was, for the program to resolve.
//!
//! Invariant: a quiet thread runs no Java code, loads and initializes no class, and reaches no safepoint.

use std::cell::Cell;

use craton_bytecode::InvokeKind;
use craton_layout::{Class, Method, Ptr, Tag, Use};

use crate::{JavaResult, Thread};

thread_local! {
    static IS_QUIET: Cell<bool> = const { Cell::new(false) };
}

const FIELD_USES: [Use; 4] = [Use::GET_FIELD, Use::PUT_FIELD, Use::GET_STATIC, Use::PUT_STATIC];
const INVOKES: [(Use, InvokeKind); 4] = [
    (Use::INVOKE_VIRTUAL, InvokeKind::Virtual),
    (Use::INVOKE_SPECIAL, InvokeKind::Special),
    (Use::INVOKE_STATIC, InvokeKind::Static),
    (Use::INVOKE_INTERFACE, InvokeKind::Interface),
];

/// A method that may make this use of a final field, if any may.
fn most_entitled(class: Ptr<Class>, usage: Use) -> Option<Ptr<Method>> {
    let initializer = if usage == Use::PUT_STATIC { "<clinit>" } else { "<init>" };
    class.methods.pointers().find(|method| method.name == initializer).or_else(|| class.methods.pointers().next())
}

impl Thread {
    /// The result of `work`, unless it needs more than a quiet thread may do. It must not call Java code itself.
    pub fn quietly<T>(&self, work: impl FnOnce() -> JavaResult<T>) -> Option<T> {
        if !self.has_spare_errors() {
            return None;
        }
        IS_QUIET.set(true);
        let result = self.scope(|| work().map_err(|thrown| _ = self.catch(thrown)));
        IS_QUIET.set(false);
        result.ok()
    }

    /// Comes before each step that the program could notice. The error is one that resolution passes on unrecorded.
    pub(crate) fn refuse_if_quiet(&self) -> JavaResult<()> {
        if IS_QUIET.get() { Err(self.throw_spare_memory_error()) } else { Ok(()) }
    }

    /// Takes the entry as far towards `uses` as that can be done quietly. It names no call of a method handle.
    pub fn resolve_quietly(&self, class: Ptr<Class>, index: u16, uses: Use) {
        self.quietly(|| match class.pool.tag(index) {
            Some(Tag::Class) => self.resolve_class_uses(class, index, uses),
            Some(Tag::Field) => {
                self.resolve_field_entry(class, index)?;
                let wanted = FIELD_USES.into_iter().filter(|&usage| uses.contains(usage));
                let mut users = wanted.filter_map(|usage| Some((most_entitled(class, usage)?, usage)));
                users.try_for_each(|(method, usage)| self.resolve_field_use(method, index, usage))
            }
            // Only a static call has a target without being ready.
            Some(Tag::Method | Tag::InterfaceMethod) if uses.is_empty() => {
                self.resolve_invoke(class, index, InvokeKind::Static)
            }
            Some(Tag::Method | Tag::InterfaceMethod) => {
                let mut wanted = INVOKES.into_iter().filter(|&(usage, _)| uses.contains(usage));
                wanted.try_for_each(|(_, kind)| self.resolve_invoke(class, index, kind))
            }
            Some(Tag::String | Tag::Integer | Tag::Float | Tag::Long | Tag::Double) => {
                self.resolve_constant(class, index).map(drop)
            }
            _ => Ok(()),
        });
    }

    fn resolve_class_uses(&self, class: Ptr<Class>, index: u16, uses: Use) -> JavaResult<()> {
        let target = self.resolve_class_entry(class, index)?;
        if uses.contains(Use::NEW_ARRAY) {
            // The class may be garbage by now, and its new array class would outlive it.
            self.mirror_if_loaded(target);
            self.resolve_new_array(class, index)?;
        }
        if uses.contains(Use::NEW) { self.resolve_new(class, index) } else { Ok(()) }
    }
}
