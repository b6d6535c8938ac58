//! Decides which methods override which (JVMS 5.4.5), and so the slots of a class's virtual table.
//!
//! Invariant: the table holds only methods that classes declare; those of interfaces go through interface tables.

use craton_layout::{Access, Class, Method, Package, Ptr, Symbol};
use smallvec::SmallVec;

use crate::DerivationError;

/// A method that the new class declares.
pub struct Declared {
    pub name: Symbol,
    pub descriptor: Symbol,
    pub access: Access,
}

impl Declared {
    fn is_virtual(&self) -> bool {
        !self.access.intersects(Access::STATIC | Access::PRIVATE) && !self.name.starts_with(b"<")
    }
}

pub struct Plan {
    pub length: u32,
    /// The slots of each declared method.
    pub slots: Vec<SmallVec<[u32; 1]>>,
}

/// For an interface, the slots are those of the tables that its implementors have for it.
pub fn plan_interface(methods: &[Declared]) -> Plan {
    let mut next = 0..;
    let slots = methods.iter().map(|method| next.by_ref().take(method.is_virtual().into()).collect()).collect();
    Plan { length: 0, slots }
}

pub fn plan_class(
    name: Symbol,
    is_final: bool,
    package: Ptr<Package>,
    superclass: Option<Ptr<Class>>,
    methods: &[Declared],
) -> Result<Plan, DerivationError> {
    let inherited = superclass.map_or(&[][..], |superclass| superclass.vtable());
    let is_overridable = |method: &Method| {
        method.access.intersects(Access::PUBLIC | Access::PROTECTED) || method.class.package == package
    };
    let mut plan = Plan { length: inherited.len() as u32, slots: Vec::with_capacity(methods.len()) };
    for method in methods {
        let mut slots = SmallVec::new();
        if method.is_virtual() {
            for (slot, old) in inherited.iter().enumerate() {
                if old.name == method.name && old.descriptor == method.descriptor && is_overridable(old) {
                    if old.access.contains(Access::FINAL) {
                        let name = name.to_string().replace('/', ".");
                        return Err(DerivationError(format!("class {name} overrides final method {old}")));
                    }
                    slots.push(slot as u32);
                }
            }
            // A final method takes a slot too, so that the check above finds it.
            if slots.is_empty() && !is_final {
                slots.push(plan.length);
                plan.length += 1;
            }
        }
        plan.slots.push(slots);
    }
    Ok(plan)
}

/// Writes the table after `class`, which has room for it.
pub fn write(class: &mut Class, plan: &Plan) {
    let inherited = class.superclass.map_or(&[][..], |superclass| superclass.vtable());
    let table = (Ptr::to(class).address() + Class::VTABLE_OFFSET) as usize as *mut Ptr<Method>;
    class.vtable_length = plan.length;
    // SAFETY: the class was allocated with `plan.length` entries after it, and every planned slot is below that.
    unsafe {
        table.copy_from_nonoverlapping(inherited.as_ptr(), inherited.len());
        for (method, slots) in class.methods.pointers().zip(&plan.slots) {
            slots.iter().for_each(|&slot| table.add(slot as usize).write(method));
        }
    }
}
