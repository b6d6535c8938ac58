//! Finds fields and methods by name and descriptor (JVMS 5.4.3.2 to 5.4.3.4).

use craton_layout::{Access, Class, Field, LoaderKind, Method, Ptr, Symbol};

pub fn find_field(class: Ptr<Class>, name: Symbol, descriptor: Symbol) -> Option<Ptr<Field>> {
    let declared = class.fields.iter().find(|field| field.name == name && field.descriptor == descriptor);
    let mut supertypes = class.interfaces.iter().chain(&class.superclass);
    declared.map(Ptr::to).or_else(|| supertypes.find_map(|&supertype| find_field(supertype, name, descriptor)))
}

pub fn is_signature_polymorphic(method: &Method) -> bool {
    method.access.contains(Access::NATIVE | Access::VARARGS) && declares_polymorphic_methods(&method.class)
}

fn declares_polymorphic_methods(class: &Class) -> bool {
    class.loader.kind == LoaderKind::Boot
        && (class.name == "java/lang/invoke/MethodHandle" || class.name == "java/lang/invoke/VarHandle")
}

/// Resolves in a class. A signature-polymorphic method matches any descriptor.
pub fn find_method(class: Ptr<Class>, name: Symbol, descriptor: Symbol) -> Option<Ptr<Method>> {
    let in_class = |ancestor: Ptr<Class>| {
        ancestor.method(name, descriptor).or_else(|| {
            let mut candidates = ancestor.methods.pointers().filter(|method| method.name == name);
            declares_polymorphic_methods(&ancestor)
                .then(|| candidates.find(|method| is_signature_polymorphic(method)))?
        })
    };
    class.lineage().find_map(in_class).or_else(|| find_in_superinterfaces(class, name, descriptor))
}

pub fn find_interface_method(interface: Ptr<Class>, name: Symbol, descriptor: Symbol) -> Option<Ptr<Method>> {
    let is_inherited = |method: &Ptr<Method>| method.access.contains(Access::PUBLIC) && !method.is_static();
    let in_object = || interface.superclass?.method(name, descriptor).filter(is_inherited);
    interface
        .method(name, descriptor)
        .or_else(in_object)
        .or_else(|| find_in_superinterfaces(interface, name, descriptor))
}

fn find_in_superinterfaces(class: Ptr<Class>, name: Symbol, descriptor: Symbol) -> Option<Ptr<Method>> {
    let declarations = interface_declarations(class, name, descriptor);
    maximally_specific(&declarations).min_by_key(|method| method.is_abstract())
}

pub fn interface_declarations(class: Ptr<Class>, name: Symbol, descriptor: Symbol) -> Vec<Ptr<Method>> {
    let declared = class.all_interfaces().filter_map(|interface| interface.method(name, descriptor));
    declared.filter(|method| method.is_dispatched()).collect()
}

/// Those of the declarations of one method that no subinterface repeats.
pub fn maximally_specific(declarations: &[Ptr<Method>]) -> impl Iterator<Item = Ptr<Method>> {
    let is_hidden = |method: Ptr<Method>| {
        declarations.iter().any(|other| other.class != method.class && other.class.is_subtype_of(method.class))
    };
    declarations.iter().copied().filter(move |&method| !is_hidden(method))
}
