//! Compiled code as it is saved: with numbers in place of addresses, and with the premises under which it is right.
//!
//! Invariant: a record is self-contained. Its numbers count from 0 in its own tables, in the order of first use.

use craton_layout::BasicType;
use craton_maps::PackedMethod;
use serde::{Deserialize, Serialize};

use crate::roster::ClassName;

pub type ClassNumber = u32;
pub type MethodNumber = u32;
pub type ObjectNumber = u32;

#[derive(Serialize, Deserialize)]
pub struct Record {
    pub classes: Vec<ClassName>,
    pub methods: Vec<MethodName>,
    pub premises: Vec<Premise>,
    /// These are checked last and in order, as they lead from classes to the objects that the code names.
    pub constants: Vec<(Place, Content)>,
    /// See `renaming`. The bytes of its maps are blocks of their own.
    pub compiled: PackedMethod,
}

#[derive(Serialize, Deserialize)]
pub enum MethodName {
    Declared {
        class: ClassNumber,
        index: u16,
    },
    /// A form of `invokeBasic` or of a `linkTo*`.
    Linker {
        class: ClassNumber,
        name: Vec<u8>,
        descriptor: Vec<u8>,
    },
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Premise {
    /// The pool entry is resolved, with at least these bits of `Use`.
    Entry { class: ClassNumber, index: u16, ready: u8, outcome: Outcome },
    /// The loader of `context` knows `found` by its name.
    Name { context: ClassNumber, found: ClassNumber },
}

/// What, with the content of classes, decides all of a resolved entry.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Outcome {
    Class(ClassNumber),
    /// The entry names a field or a method. That of its class is a premise too.
    Member,
    /// What a call site, or a call of a handle, is linked to.
    Adapter(MethodNumber),
    /// The value of a dynamic constant.
    Bits(u64),
    /// The entry is a constant that the pool spells out, or one whose value is among `Record::constants`.
    Any,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Place {
    InMirror {
        class: ClassNumber,
        offset: u32,
        basic_type: BasicType,
    },
    InObject {
        object: ObjectNumber,
        offset: u32,
        basic_type: BasicType,
    },
    /// The constant or the appendix of a pool entry.
    Pool {
        class: ClassNumber,
        index: u16,
    },
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Content {
    Bits(u64),
    /// The address of a method, in a `MemberName`.
    Method(MethodNumber),
    Null,
    Mirror(ClassNumber),
    /// An object that differs from all earlier ones, and gets the next number. `length` is zero but for an array.
    NewObject {
        class: ClassNumber,
        length: u32,
    },
    SameObject(ObjectNumber),
}

impl Record {
    /// The machine code as it is, the rest, and the length of the code.
    pub fn encode(mut self) -> Vec<u8> {
        let mut last = 0;
        for relocation in &mut self.compiled.relocations {
            relocation.offset = relocation.offset.wrapping_sub(std::mem::replace(&mut last, relocation.offset));
        }
        let code = std::mem::take(&mut self.compiled.code);
        let length = code.len() as u32;
        let mut bytes = postcard::to_extend(&self, code).expect("plain data can be encoded");
        bytes.extend(length.to_le_bytes());
        bytes
    }

    pub fn decode(mut bytes: Vec<u8>) -> Option<Record> {
        let (parts, length) = bytes.split_last_chunk()?;
        let length = u32::from_le_bytes(*length) as usize;
        let mut record: Record = postcard::from_bytes(parts.get(length..)?).ok()?;
        bytes.truncate(length);
        record.compiled.code = bytes;
        let mut last = 0u32;
        for relocation in &mut record.compiled.relocations {
            last = last.wrapping_add(relocation.offset);
            relocation.offset = last;
        }
        Some(record)
    }
}
