//! Boxes and unboxes primitives.

use craton_layout::{BasicType, Class, LoaderKind, Ptr};

use crate::{Handle, JavaResult, Thread, Value};

const BOXES: [(BasicType, &str); 8] = [
    (BasicType::Int, "java/lang/Integer"),
    (BasicType::Long, "java/lang/Long"),
    (BasicType::Boolean, "java/lang/Boolean"),
    (BasicType::Double, "java/lang/Double"),
    (BasicType::Char, "java/lang/Character"),
    (BasicType::Float, "java/lang/Float"),
    (BasicType::Byte, "java/lang/Byte"),
    (BasicType::Short, "java/lang/Short"),
];

fn value_offset(box_class: Ptr<Class>) -> usize {
    box_class.field("value").expect("a box has a value").offset as usize
}

impl Thread {
    /// What `valueOf` gives for a value of a primitive type.
    pub fn box_value(&self, basic_type: BasicType, value: Value) -> JavaResult<Handle> {
        let (_, name) = BOXES.iter().find(|row| row.0 == basic_type).expect("a primitive type");
        let descriptor = format!("({})L{name};", char::from(basic_type.letter()));
        self.non_null(self.call_static(name, "valueOf", &descriptor, &[value])?.handle())
    }

    pub fn unbox(&self, object: Handle) -> Option<(BasicType, Value)> {
        let class = object.class();
        let &(basic_type, _) = BOXES.iter().find(|row| class.loader.kind == LoaderKind::Boot && class.name == row.1)?;
        Some((basic_type, self.get_value(object, value_offset(class), basic_type)))
    }
}
