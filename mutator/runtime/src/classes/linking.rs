//! Links a class (JVMS 5.4): verifies it, gives its methods entries, and enters it in the hierarchy.
//!
//! Invariant: a class counts as linked only once all code that assumed its absence has been invalidated.

use craton_layout::{Access, Class, ClassFlags, ClassState, Method, Ptr};
use craton_linker::{fill_interface_tables, method_signature};
use parking_lot::Mutex;

use crate::{JavaResult, Thread, code, vm};

/// The classes that are in the hierarchy, but not yet linked.
static PREPARED: Mutex<Vec<Ptr<Class>>> = Mutex::new(Vec::new());

impl Thread {
    pub fn link(&self, class: Ptr<Class>) -> JavaResult<()> {
        if class.state() != ClassState::Loaded {
            return Ok(());
        }
        class.superclass.iter().chain(class.interfaces.iter()).try_for_each(|&supertype| self.link(supertype))?;
        if !class.flags.contains(ClassFlags::TRUSTED) {
            self.scope(|| self.verify(class).and_then(|()| self.constrain_overrides(class)))?;
        }
        {
            let mut prepared = PREPARED.lock();
            if class.state() == ClassState::Loaded && !prepared.contains(&class) {
                prepared.push(class);
                let prepare = |method| vm().code.prepare(method);
                class.methods.pointers().for_each(prepare);
                if !class.access.intersects(Access::ABSTRACT | Access::INTERFACE) {
                    fill_interface_tables(class, &prepare);
                }
                code::add_to_hierarchy(class);
            }
        }
        self.finish_invalidations();
        let mut prepared = PREPARED.lock();
        if let Some(index) = prepared.iter().position(|&other| other == class) {
            prepared.swap_remove(index);
            class.set_state(ClassState::Linked);
        }
        Ok(())
    }

    fn constrain_overrides(&self, class: Ptr<Class>) -> JavaResult<()> {
        let constrain = |method: Ptr<Method>, overridden: Ptr<Method>| {
            let when = || format!("when selecting overriding method '{}'", method_signature(&method));
            self.constrain(method.class, overridden.class, method.descriptor, &when)
        };
        if let Some(superclass) = class.superclass {
            let changed = class.vtable().iter().zip(superclass.vtable()).filter(|(new, old)| new != old);
            changed.into_iter().try_for_each(|(&new, &old)| constrain(new, old))?;
        }
        let foreign = class.all_interfaces().filter(|interface| interface.loader != class.loader);
        for declared in
            foreign.flat_map(|interface| interface.methods.pointers()).filter(|method| method.is_dispatched())
        {
            if let Some(method) =
                class.lineage().find_map(|ancestor| ancestor.method(declared.name, declared.descriptor))
            {
                constrain(method, declared)?;
            }
        }
        Ok(())
    }
}
