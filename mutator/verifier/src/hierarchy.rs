//! What verification asks of the runtime.

/// The runtime's name for a loaded class, such as the address of its metadata.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ClassId(pub usize);

pub trait Hierarchy {
    type Error;

    /// The class being verified, whose supertypes are loaded.
    fn current(&self) -> ClassId;

    /// Loads a class or interface (never an array) through the current class's loader, without linking it. No name is
    /// asked for twice by one algorithm, and the current class's own name never is.
    fn load(&mut self, name: &[u8]) -> Result<ClassId, Self::Error>;

    /// The internal name, such as `java/lang/Object`.
    fn name(&self, class: ClassId) -> &[u8];

    fn superclass(&self, class: ClassId) -> Option<ClassId>;

    fn is_interface(&self, class: ClassId) -> bool;

    /// Whether looking a member up from `class` finds one that is protected and declared in another run-time package
    /// than the current class's. The member is a method if `descriptor` starts with `(`, and a field otherwise.
    fn is_foreign_protected(&self, class: ClassId, name: &[u8], descriptor: &[u8]) -> bool;
}

/// Sets the error of a hierarchy aside, so that the verifier need not be generic over it.
pub(crate) struct KeepError<'h, H: Hierarchy> {
    pub hierarchy: &'h mut H,
    pub error: Option<H::Error>,
}

impl<H: Hierarchy> Hierarchy for KeepError<'_, H> {
    type Error = ();

    fn current(&self) -> ClassId {
        self.hierarchy.current()
    }

    fn load(&mut self, name: &[u8]) -> Result<ClassId, ()> {
        self.hierarchy.load(name).map_err(|error| self.error = Some(error))
    }

    fn name(&self, class: ClassId) -> &[u8] {
        self.hierarchy.name(class)
    }

    fn superclass(&self, class: ClassId) -> Option<ClassId> {
        self.hierarchy.superclass(class)
    }

    fn is_interface(&self, class: ClassId) -> bool {
        self.hierarchy.is_interface(class)
    }

    fn is_foreign_protected(&self, class: ClassId, name: &[u8], descriptor: &[u8]) -> bool {
        self.hierarchy.is_foreign_protected(class, name, descriptor)
    }
}
