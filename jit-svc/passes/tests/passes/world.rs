//! The few classes that tests use, as real metadata.

use std::mem::offset_of;
use std::sync::OnceLock;

use craton_layout::{
    Access, Arena, BasicType, Class, Field, FieldFlags, Loader, LoaderKind, Method, MethodFlags, Package, Ptr, Shape,
    Slice, Symbol, mapping,
};

pub struct World {
    /// `Object`, `Node { int count; Node next; byte small; }`, its subclass `Leaf`, `Integer` and `[I`.
    classes: Vec<Ptr<Class>>,
    pub method: Ptr<Method>,
}

pub fn world() -> &'static World {
    static WORLD: OnceLock<World> = OnceLock::new();
    WORLD.get_or_init(|| {
        mapping::create_metadata().expect("the metadata can be mapped");
        let object = define("Object", None, &[]);
        let node = define(
            "Node",
            Some(object),
            &[("count", BasicType::Int), ("next", BasicType::Reference), ("small", BasicType::Byte)],
        );
        let others = [
            define("Leaf", Some(node), &[]),
            define("Integer", Some(object), &[("value", BasicType::Int)]),
            define("[I", Some(object), &[]),
        ];
        World { classes: [object, node].into_iter().chain(others).collect(), method: define_method(node) }
    })
}

impl World {
    pub fn class(&self, name: &str) -> Ptr<Class> {
        *self.classes.iter().find(|class| class.name == name).unwrap_or_else(|| panic!("there is no class {name}"))
    }

    /// By its name alone.
    pub fn field(&self, name: &str) -> Ptr<Field> {
        self.classes.iter().find_map(|class| class.field(name)).unwrap_or_else(|| panic!("there is no field {name}"))
    }
}

fn define(name: &str, superclass: Option<Ptr<Class>>, fields: &[(&str, BasicType)]) -> Ptr<Class> {
    // SAFETY: zero is a valid `Loader`, whose kind is then the first.
    let loader = Ptr::to(&unsafe { Arena::Mutable.zeroed::<Loader>(1) }.as_slice()[0]);
    assert_eq!(loader.kind, LoaderKind::Boot);
    let package = Arena::Mutable.allocate(Package {
        name: Symbol::intern(""),
        module: Default::default(),
        exported_to: Default::default(),
        exported_to_all: false.into(),
        exported_to_all_unnamed: false.into(),
        has_classes: true.into(),
    });
    let this = Arena::Mutable.allocate(Class::new(Symbol::intern(name), loader, package));
    let fields = Arena::Immutable.collect(fields.iter().enumerate().map(|(index, &(name, basic_type))| Field {
        class: this,
        name: Symbol::intern(name),
        descriptor: Symbol::intern([basic_type.letter()]),
        offset: 8 + 4 * index as u32,
        access: Access::empty(),
        basic_type,
        flags: FieldFlags::empty(),
        constant_value: Default::default(),
    }));
    let depth = superclass.map_or(0, |superclass| superclass.lineage().count());
    // SAFETY: nothing else uses the class yet.
    let class = unsafe { this.unpublished() };
    (class.this, class.superclass, class.fields, class.instance_size) = (Some(this), superclass, fields, 24);
    class.display = superclass.map_or(class.display, |superclass| superclass.display);
    class.display[depth] = Some(this);
    class.check_offset = (offset_of!(Class, display) + 4 * depth) as u32;
    if name == "[I" {
        (class.shape, class.element_type, class.element_shift) = (Shape::PrimitiveArray, BasicType::Int, 2);
    }
    this
}

fn define_method(class: Ptr<Class>) -> Ptr<Method> {
    Arena::Methods.allocate(Method {
        class,
        name: Symbol::intern("run"),
        descriptor: Symbol::intern("()V"),
        code: Slice::EMPTY,
        resolved: None,
        frame_size: 0,
        max_locals: 0,
        max_stack: 0,
        access: Access::STATIC,
        flags: MethodFlags::empty(),
        handlers: Slice::EMPTY,
        table_offset: 0,
        argument_slots: 0,
        result: BasicType::Void,
        float_arguments: 0,
        lines: Slice::EMPTY,
        version: class,
    })
}
