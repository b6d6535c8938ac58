//! Verifies a class's bytecode before it is linked, loading classes for the verifier as it asks.

use craton_classfile::ClassFile;
use craton_layout::{Access, Class, Ptr, Symbol};
use craton_linker::{find_field, find_method};
use craton_verifier::{ClassId, Hierarchy, VerifyError};

use crate::{JavaResult, Thread, Thrown, class_file};

impl Thread {
    pub(super) fn verify(&self, class: Ptr<Class>) -> JavaResult<()> {
        class_file(class).map_or(Ok(()), |file| self.verify_as(class, &file))
    }

    /// Verifies a file that is, or is to become, that of `class`.
    pub fn verify_as(&self, class: Ptr<Class>, file: &ClassFile<'_>) -> JavaResult<()> {
        craton_verifier::verify(file, &mut Loaded { thread: self, current: class }).map_err(|error| match error {
            VerifyError::Verify(message) => self.throw("java/lang/VerifyError", message),
            VerifyError::ClassFormat(message) => self.throw("java/lang/ClassFormatError", message),
            VerifyError::Loading(thrown) => thrown,
        })
    }
}

struct Loaded<'t> {
    thread: &'t Thread,
    current: Ptr<Class>,
}

fn id(class: Ptr<Class>) -> ClassId {
    ClassId(class.address() as usize)
}

fn class_of(id: ClassId) -> &'static Class {
    // SAFETY: the verifier passes back only what `id` has made.
    unsafe { Ptr::<Class>::from_address(id.0 as u32) }.expect("a class has an address").get()
}

impl Hierarchy for Loaded<'_> {
    type Error = Thrown;

    fn current(&self) -> ClassId {
        id(self.current)
    }

    fn load(&mut self, name: &[u8]) -> JavaResult<ClassId> {
        self.thread.resolve_class(self.current.loader, name).map(id)
    }

    fn name(&self, class: ClassId) -> &[u8] {
        class_of(class).name.bytes()
    }

    fn superclass(&self, class: ClassId) -> Option<ClassId> {
        class_of(class).superclass.map(id)
    }

    fn is_interface(&self, class: ClassId) -> bool {
        class_of(class).is_interface()
    }

    fn is_foreign_protected(&self, class: ClassId, name: &[u8], descriptor: &[u8]) -> bool {
        let class = Ptr::to(class_of(class));
        let member = Symbol::find(name).zip(Symbol::find(descriptor)).and_then(|(name, descriptor)| {
            match descriptor.starts_with(b"(") {
                true => find_method(class, name, descriptor).map(|method| (method.class, method.access)),
                false => find_field(class, name, descriptor).map(|field| (field.class, field.access)),
            }
        });
        member.is_some_and(|(holder, access)| {
            access.contains(Access::PROTECTED) && holder.package != self.current.package
        })
    }
}
