//! Registers, labels and lines of PTX.

use std::fmt;

use craton_ir::Type;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Predicate,
    Int,
    Long,
    Float,
    Double,
}

/// Each class with the prefix and the type of its registers.
const CLASSES: [(&str, &str); 5] = [("%p", "pred"), ("%r", "b32"), ("%l", "b64"), ("%f", "f32"), ("%d", "f64")];

impl Class {
    /// `None` unless the type is a number's.
    pub fn of(ty: Type) -> Option<Class> {
        match ty {
            Type::Int => Some(Class::Int),
            Type::Long => Some(Class::Long),
            Type::Float => Some(Class::Float),
            Type::Double => Some(Class::Double),
            _ => None,
        }
    }

    pub fn bits(self) -> u32 {
        if matches!(self, Class::Long | Class::Double) { 64 } else { 32 }
    }

    pub fn is_float(self) -> bool {
        matches!(self, Class::Float | Class::Double)
    }

    /// The class of integers of the same size.
    pub fn integer(self) -> Class {
        if self.bits() == 64 { Class::Long } else { Class::Int }
    }

    /// The type for moves and selections.
    pub fn name(self) -> &'static str {
        CLASSES[self as usize].1
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Register {
    pub class: Class,
    number: u32,
}

impl fmt::Display for Register {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", CLASSES[self.class as usize].0, self.number)
    }
}

/// Appends an instruction.
macro_rules! put {
    ($writer:expr, $($text:tt)*) => {
        $writer.line(&format!($($text)*))
    };
}

/// Appends an instruction whose result is a new register of the class, and gives that.
macro_rules! define {
    ($writer:expr, $class:expr, $opcode:literal, $($operands:tt)*) => {
        $writer.define($class, &format!($opcode), &format!($($operands)*))
    };
}

pub(crate) use {define, put};

/// Where a thread goes to abort the launch.
pub const ABORT: &str = "ABORT";
/// Every thread ends up here.
pub const DONE: &str = "DONE";

#[derive(Default)]
pub struct Writer {
    text: String,
    /// What comes after the rest.
    detours: String,
    registers: [u32; CLASSES.len()],
    labels: u32,
}

impl Writer {
    pub fn register(&mut self, class: Class) -> Register {
        self.registers[class as usize] += 1;
        Register { class, number: self.registers[class as usize] - 1 }
    }

    pub fn line(&mut self, instruction: &str) {
        self.text.extend(["    ", instruction, ";\n"]);
    }

    pub fn define(&mut self, class: Class, opcode: &str, operands: &str) -> Register {
        let result = self.register(class);
        put!(self, "{opcode} {result}, {operands}");
        result
    }

    pub fn label(&mut self) -> String {
        self.labels += 1;
        format!("L{}", self.labels)
    }

    pub fn bind(&mut self, label: &str) {
        self.text.extend([label, ":\n"]);
    }

    /// Runs what `rare` writes if the predicate holds. It lies out of the way, so that others do not step through it.
    pub fn detour(&mut self, predicate: Register, rare: impl FnOnce(&mut Self)) {
        let [there, back] = [(); 2].map(|()| self.label());
        put!(self, "@{predicate} bra {there}");
        self.bind(&back);
        let text = std::mem::take(&mut self.text);
        self.bind(&there);
        rare(self);
        put!(self, "bra {back}");
        self.detours += &std::mem::replace(&mut self.text, text);
    }

    /// `bits` is as in `craton_ir::arithmetic`.
    pub fn constant(&mut self, class: Class, bits: i64) -> Register {
        let literal = match class {
            Class::Float => format!("0f{:08X}", bits as u32),
            Class::Double => format!("0d{bits:016X}"),
            // A literal has no sign, and the negation of this one does not fit.
            _ if bits == i64::MIN => format!("{bits:#X}"),
            _ => bits.to_string(),
        };
        self.define(class, &format!("mov.{}", class.name()), &literal)
    }

    pub fn assign(&mut self, to: Register, from: Register) {
        put!(self, "mov.{} {to}, {from}", to.class.name());
    }

    pub fn copy(&mut self, from: Register) -> Register {
        let to = self.register(from.class);
        self.assign(to, from);
        to
    }

    pub fn select(&mut self, predicate: Register, chosen: Register, other: impl fmt::Display) -> Register {
        let name = chosen.class.name();
        define!(self, chosen.class, "selp.{name}", "{chosen}, {other}, {predicate}")
    }

    /// Integers are compared with their signs.
    pub fn compare(&mut self, relation: &str, a: Register, b: impl fmt::Display) -> Register {
        let (kind, bits) = (if a.class.is_float() { 'f' } else { 's' }, a.class.bits());
        define!(self, Class::Predicate, "setp.{relation}.{kind}{bits}", "{a}, {b}")
    }

    pub fn compare_unsigned(&mut self, relation: &str, a: Register, b: Register) -> Register {
        let bits = a.class.bits();
        define!(self, Class::Predicate, "setp.{relation}.u{bits}", "{a}, {b}")
    }

    /// The same bits in a register of another class.
    pub fn reinterpret(&mut self, class: Class, from: Register) -> Register {
        let bits = class.bits();
        define!(self, class, "mov.b{bits}", "{from}")
    }

    /// The declarations of the registers, and then the instructions.
    pub fn finish(self) -> String {
        let used = CLASSES.iter().zip(self.registers).filter(|&(_, count)| count > 0);
        used.map(|((prefix, name), count)| format!("    .reg .{name} {prefix}<{count}>;\n"))
            .chain([self.text, self.detours])
            .collect()
    }
}
