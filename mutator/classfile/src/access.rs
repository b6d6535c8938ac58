//! The access flags of classes, fields and methods (JVMS 4.1, 4.5, 4.6).

pub const PUBLIC: u16 = 0x0001;
pub const PRIVATE: u16 = 0x0002;
pub const PROTECTED: u16 = 0x0004;
pub const STATIC: u16 = 0x0008;
pub const FINAL: u16 = 0x0010;
pub const SUPER: u16 = 0x0020;
pub const SYNCHRONIZED: u16 = 0x0020;
pub const VOLATILE: u16 = 0x0040;
pub const BRIDGE: u16 = 0x0040;
pub const TRANSIENT: u16 = 0x0080;
pub const VARARGS: u16 = 0x0080;
pub const NATIVE: u16 = 0x0100;
pub const INTERFACE: u16 = 0x0200;
pub const ABSTRACT: u16 = 0x0400;
pub const STRICT: u16 = 0x0800;
pub const SYNTHETIC: u16 = 0x1000;
pub const ANNOTATION: u16 = 0x2000;
pub const ENUM: u16 = 0x4000;
pub const MODULE: u16 = 0x8000;

const VISIBILITY: u16 = PUBLIC | PRIVATE | PROTECTED;
pub(crate) const OF_FIELD: u16 = VISIBILITY | STATIC | FINAL | VOLATILE | TRANSIENT | SYNTHETIC | ENUM;
pub(crate) const OF_METHOD: u16 =
    VISIBILITY | STATIC | FINAL | SYNCHRONIZED | BRIDGE | VARARGS | NATIVE | ABSTRACT | STRICT | SYNTHETIC;
const OF_CLASS: u16 = PUBLIC | FINAL | SUPER | INTERFACE | ABSTRACT | SYNTHETIC | ANNOTATION | ENUM;

/// The flags that count for a class of version `major`.
pub(crate) fn of_class(flags: u16, major: u16) -> u16 {
    // Old compilers left `abstract` off interfaces.
    let implied = if flags & INTERFACE != 0 && major < 50 { ABSTRACT } else { 0 };
    flags & (OF_CLASS | if major >= 53 { MODULE } else { 0 }) | implied
}

/// The flags that count for an entry of `InnerClasses`.
pub(crate) fn of_inner_class(flags: u16, major: u16) -> u16 {
    of_class(flags, major) | flags & (PRIVATE | PROTECTED | STATIC)
}

/// The flags that count for the method `name`: most of an initializer's are ignored.
pub(crate) fn of_method(flags: u16, name: &[u8], major: u16) -> u16 {
    match (name, major) {
        (b"<clinit>", ..51) => STATIC,
        (b"<clinit>", ..61) => flags & (STATIC | STRICT),
        (b"<clinit>", _) => flags & STATIC,
        _ => flags & OF_METHOD,
    }
}
