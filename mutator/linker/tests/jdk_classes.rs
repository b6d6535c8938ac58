//! Builds a part of the JDK without a runtime, and compares the tables with the rules that they encode.

use std::sync::LazyLock;

use craton_classfile::{ClassFile, ParseOptions};
use craton_layout::{
    Access, Arena, BasicType, Class, ClassFlags, Link, Loader, LoaderKind, Package, Ptr, Symbol, Table, mapping, root,
};
use craton_linker::{
    Blueprint, build_array_class, build_class, direct_supertypes, fill_interface_tables, package_name,
};

fn package(loader: Ptr<Loader>, name: Symbol) -> Ptr<Package> {
    loader.find_package(name).unwrap_or_else(|| {
        let package = Arena::Mutable.allocate(Package {
            name,
            module: Link::default(),
            exported_to: Link::default(),
            exported_to_all: false.into(),
            exported_to_all_unnamed: false.into(),
            has_classes: false.into(),
        });
        loader.packages.insert(name.key(), package);
        package
    })
}

fn load(name: &[u8]) -> Ptr<Class> {
    let (loader, name) = (root().boot_loader.get().unwrap(), Symbol::intern(name));
    if let Some(class) = loader.find_class(name) {
        return class;
    }
    let bytes = Arena::Immutable.copy(&craton_test_jdk::class_bytes(&name).unwrap());
    let file = ClassFile::parse(bytes.as_slice(), ParseOptions::TRUSTED).unwrap();
    let interfaces: Vec<_> = file.interfaces().map(|index| load(file.pool.class_name(index))).collect();
    let blueprint = Blueprint {
        file: &file,
        bytes,
        name,
        loader,
        package: package(loader, Symbol::intern(package_name(&name))),
        superclass: file.super_name.map(load),
        interfaces: &interfaces,
        flags: ClassFlags::TRUSTED,
        vm_annotations: true,
        finalization: true,
    };
    let class = build_class(&blueprint).unwrap().class;
    if is_concrete(class) {
        fill_interface_tables(class, &|error| panic!("{error} has no selection"));
    }
    loader.classes.insert(name.key(), class);
    class
}

fn array_of(element: Ptr<Class>) -> Ptr<Class> {
    element.array_class.get().unwrap_or_else(|| {
        let (parent, others) = direct_supertypes(element);
        for supertype in parent.into_iter().chain(others) {
            array_of(supertype);
        }
        element
            .array_class
            .get_or_set(build_array_class(element, [load(b"java/lang/Cloneable"), load(b"java/io/Serializable")]))
    })
}

fn is_concrete(class: Ptr<Class>) -> bool {
    !class.access.intersects(Access::ABSTRACT | Access::INTERFACE)
}

static CLASSES: LazyLock<Vec<Ptr<Class>>> = LazyLock::new(|| {
    mapping::create_metadata().unwrap();
    let (classes, packages, unnamed_module) = (Table::default(), Table::default(), Link::default());
    root().boot_loader.set(Arena::Mutable.allocate(Loader {
        kind: LoaderKind::Boot,
        object: 0,
        classes,
        packages,
        unnamed_module,
    }));
    root().basic_classes[BasicType::Reference as usize].set(load(b"java/lang/Object"));
    load(b"java/lang/Class");
    // Swing has hierarchies deeper than the display, and objects larger than the reference bitmap.
    let sources = [
        ("java.base", "java/util/concurrent/"),
        ("java.desktop", "javax/swing/J"),
        ("java.desktop", "javax/swing/plaf/metal/"),
    ];
    let names = sources.iter().flat_map(|(module, prefix)| craton_test_jdk::classes(module, prefix));
    let mut classes: Vec<_> = names.map(|(name, _)| load(&name)).collect();
    classes.extend(root().boot_loader.get().unwrap().classes.entries().filter(|class| class.is_interface()));
    let arrays: Vec<_> =
        classes.iter().step_by(7).flat_map(|&class| [array_of(class), array_of(array_of(class))]).collect();
    [classes, arrays].concat()
});

fn is_subtype(class: Ptr<Class>, supertype: Ptr<Class>) -> bool {
    match (class.element, supertype.element) {
        (Some(element), Some(other)) => is_subtype(element, other),
        _ => {
            class == supertype
                || class.superclass.iter().chain(class.interfaces.iter()).any(|&parent| is_subtype(parent, supertype))
        }
    }
}

#[test]
fn subtype_checks_agree_with_the_hierarchy() {
    assert!(CLASSES.iter().any(|class| class.lineage().count() > craton_layout::DISPLAY_DEPTH));
    for &class in CLASSES.iter() {
        for &other in CLASSES.iter() {
            assert_eq!(class.is_subtype_of(other), is_subtype(class, other), "{class} <: {other}");
        }
    }
}

#[test]
fn fields_are_aligned_apart_and_mapped() {
    assert!(CLASSES.iter().any(|class| !class.far_references.is_empty()));
    for class in CLASSES.iter().filter(|class| !class.is_array()) {
        let declared = class.lineage().flat_map(|ancestor| ancestor.fields.pointers());
        let mut fields: Vec<_> = declared.filter(|field| !field.is_static()).collect();
        fields.sort_by_key(|field| field.offset);
        let mut end = 8;
        for field in &fields {
            let size = 1 << field.basic_type.size_shift();
            assert!(field.offset >= end && field.offset % size == 0, "{field}");
            end = field.offset + size;
        }
        assert!(end <= class.instance_size, "{class}");
        fields.retain(|field| {
            field.basic_type == BasicType::Reference && field.to_string() != "java.lang.ref.Reference.referent"
        });
        let mut mapped = Vec::new();
        class.for_each_reference_offset(|offset| mapped.push(offset));
        assert_eq!(mapped, fields.iter().map(|field| field.offset).collect::<Vec<_>>(), "{class}");
    }
}

#[test]
fn dispatch_tables_select_the_nearest_implementation() {
    for &class in CLASSES.iter().filter(|&&class| is_concrete(class)) {
        let inherited =
            class.lineage().chain(class.all_interfaces()).flat_map(|supertype| supertype.methods.pointers());
        for method in inherited.filter(|method| method.is_dispatched() && method.access.contains(Access::PUBLIC)) {
            let selected = class.select(method).unwrap();
            match class.lineage().find_map(|ancestor| ancestor.method(method.name, method.descriptor)) {
                Some(nearest) => assert_eq!(selected, nearest, "{method} in {class}"),
                None => {
                    let is_more_specific =
                        |other: Ptr<Class>| other != selected.class && is_subtype(other, selected.class);
                    let mut rivals = class.all_interfaces().filter(|&other| is_more_specific(other));
                    assert!(!selected.is_abstract() && selected.name == method.name, "{method} in {class}");
                    assert!(
                        rivals.all(|other| other.method(method.name, method.descriptor).is_none()),
                        "{method} in {class}"
                    );
                }
            }
        }
    }
}
