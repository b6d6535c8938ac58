//! The format checks (JVMS 4.8), with HotSpot's messages.
//!
//! Invariant: checks run in HotSpot's order, and read past an attribute's stated end where HotSpot does, so that a
//! file with several faults is refused for the same one.

mod class;
mod class_attributes;
mod code;
mod constants;
mod flags;
mod members;
mod names;

use std::borrow::Cow;
use std::fmt::Display;

use crate::mutf8::to_str;
use crate::{AttributeKind, ConstantPool, ParseError, Reader, Tag};

pub(crate) use class::check_class;

type Checked<T = ()> = Result<T, ParseError>;

/// Fails with a message, to which the name of the class file is added, unless the condition holds.
macro_rules! require {
    ($checker:expr, $condition:expr, $($message:tt)+) => {{
        let holds: bool = $condition;
        if !holds {
            return Err($checker.fault(format_args!($($message)+)));
        }
    }};
}
use require;

struct Checker<'c> {
    pool: &'c ConstantPool<'c>,
    major: u16,
    /// What messages call the class.
    label: &'c [u8],
}

impl<'c> Checker<'c> {
    fn label(&self) -> Cow<'c, str> {
        to_str(self.label)
    }

    #[cold]
    fn fault(&self, what: impl Display) -> ParseError {
        malformed(format_args!("{what} in class file {}", self.label()))
    }

    fn is(&self, index: u16, tag: Tag) -> bool {
        self.pool.tag(index) == tag
    }

    /// Reads the name and length of an attribute; `bad_name` starts the message for a name that is no text.
    fn attribute_header(&self, at: &mut Reader, bad_name: &str) -> Checked<(AttributeKind, usize)> {
        let (name, length) = (at.u16()?, at.u32()?);
        require!(self, self.is(name, Tag::Utf8), "{bad_name} {name}");
        Ok((AttributeKind::named(self.pool, name), length as usize))
    }

    /// Refuses a second attribute of one kind; `owner` is such as " for field".
    fn only_once(&self, seen: &mut Seen, kind: AttributeKind, owner: &str) -> Checked {
        require!(self, seen.insert(kind), "Multiple {kind:?} attributes{owner}");
        Ok(())
    }

    fn member_signature(&self, at: &mut Reader) -> Checked {
        let index = at.u16()?;
        require!(self, self.is(index, Tag::Utf8), "Invalid Signature attribute at constant pool index {index}");
        Ok(())
    }
}

#[cold]
fn malformed(message: impl Display) -> ParseError {
    ParseError::ClassFormat(message.to_string())
}

/// The kinds of attribute met so far in one table.
#[derive(Default)]
struct Seen(u32);

impl Seen {
    fn contains(&self, kind: AttributeKind) -> bool {
        self.0 & 1 << kind as u32 != 0
    }

    /// Whether `kind` is new.
    fn insert(&mut self, kind: AttributeKind) -> bool {
        let new = !self.contains(kind);
        self.0 |= 1 << kind as u32;
        new
    }
}

/// Whether `kind` holds annotations that every sort of declaration can have.
fn holds_annotations(kind: AttributeKind) -> bool {
    use AttributeKind::*;
    matches!(
        kind,
        RuntimeVisibleAnnotations
            | RuntimeInvisibleAnnotations
            | RuntimeVisibleTypeAnnotations
            | RuntimeInvisibleTypeAnnotations
    )
}

/// The first item that equals an earlier one.
fn first_repeat<T: Copy + Eq + std::hash::Hash>(items: &[T]) -> Option<T> {
    if items.len() <= 16 {
        return items.iter().enumerate().find(|(index, item)| items[..*index].contains(item)).map(|(_, item)| *item);
    }
    let mut seen = rustc_hash::FxHashSet::with_capacity_and_hasher(items.len(), Default::default());
    items.iter().copied().find(|&item| !seen.insert(item))
}
