//! Subtype checks, by the display and the table of secondaries that `Class` describes.

use std::mem::offset_of;

use craton_abi::code::Target;
use craton_assembler::{Alu, Cc, Label, Mem, Reg, Rm, Size, Symbol};
use craton_ir::{Cond, ObjectStamp, Op, Type, Value};
use craton_layout::object::{CLASS_OFFSET, REFERENCE_SHIFT};
use craton_layout::{Class, Ptr, SecondarySlot};

use super::Selector;
use crate::emitter::Emitter;
use crate::operand::{R, Resolve, Source};

const SLOT_BYTES: i32 = size_of::<SecondarySlot>() as i32;

#[derive(Clone, Copy)]
enum Supertype {
    /// The subject is an object, and this `is_exact`.
    Exact(Symbol),
    Primary {
        class: Symbol,
        offset: i32,
    },
    /// `may_be_equal` is false if the subject is the class of an object and this is an interface.
    Secondary {
        class: Symbol,
        hash: i32,
        may_be_equal: bool,
        slot: R,
    },
    Variable {
        class: R,
        slot: R,
    },
}

#[derive(Clone, Copy)]
pub struct TypeCheck {
    /// A class, or else an object.
    subject: R,
    /// For an object: a temporary for its class.
    class: Option<R>,

    /// The outcome for `null`, if the object may be that.
    for_null: Option<bool>,
    supertype: Supertype,
}

/// Whether the class has no subtype but itself.
pub fn is_exact(class: Ptr<Class>) -> bool {
    ObjectStamp::instance_of(class).exact
}

pub fn class_field(object: Reg) -> Mem {
    Mem::scaled(object, REFERENCE_SHIFT as u8, CLASS_OFFSET as i32)
}

/// Turns the hash in `slot` into the address of the first secondary of `class` to look at.
pub fn first_secondary(e: &mut Emitter, slot: Reg, class: Reg) {
    e.alu(Alu::And, Size::Dword, slot, Mem::at(class, offset_of!(Class, secondary_mask) as i32));
    e.alu(Alu::Add, Size::Dword, slot, Mem::at(class, offset_of!(Class, secondaries) as i32));
}

/// Looks for `wanted` from `slot` on. It falls through with `slot` at the match, or else goes to `missing`.
pub fn search_secondaries(e: &mut Emitter, slot: Reg, wanted: Source<Rm>, missing: Label) {
    let retry = e.here();
    let next = e.out_of_line(move |e| {
        e.alu_imm(Alu::Add, Size::Dword, slot, SLOT_BYTES);
        e.alu_imm(Alu::Cmp, Size::Dword, Mem::at(slot, -SLOT_BYTES), 0);
        e.jump_if(Cc::NotEqual, retry);
        e.jump(missing);
    });
    e.operate(Alu::Cmp, Size::Dword, Mem::at(slot, 0), wanted);
    e.jump_if(Cc::NotEqual, next);
}

impl TypeCheck {
    /// Jumps if the outcome is `outcome`, and otherwise falls through.
    pub fn jump(self, e: &mut Emitter, outcome: bool, target: Label) {
        let after = e.label();
        let (yes, no) = if outcome { (target, after) } else { (after, target) };
        let (subject, loaded) = (self.subject, self.class).resolve(&e.bindings);
        if let Some(for_null) = self.for_null {
            e.test(Size::Dword, subject, subject);
            e.jump_if(Cc::Equal, if for_null { yes } else { no });
        }
        if let Some(loaded) = loaded {
            e.mov(Size::Dword, loaded, class_field(subject));
        }
        let own = loaded.unwrap_or(subject);
        let mut compare = |left: Rm, class: Symbol| {
            e.alu_imm(Alu::Cmp, Size::Dword, left, class);
            e.jump_if(if outcome { Cc::Equal } else { Cc::NotEqual }, target);
        };
        let search = match self.supertype {
            Supertype::Exact(class) => {
                compare(class_field(subject).into(), class);
                None
            }
            Supertype::Primary { class, offset } => {
                compare(Mem::at(own, offset).into(), class);
                None
            }
            Supertype::Secondary { class, hash, may_be_equal, slot } => {
                let slot = slot.resolve(&e.bindings);
                if may_be_equal {
                    e.alu_imm(Alu::Cmp, Size::Dword, own, class);
                    e.jump_if(Cc::Equal, yes);
                }
                e.mov_imm32(slot, hash);
                Some((slot, Source::Imm(class.into())))
            }
            Supertype::Variable { class, slot } => {
                let (class, slot) = (class, slot).resolve(&e.bindings);
                e.mov(Size::Dword, slot, Mem::at(class, offset_of!(Class, check_offset) as i32));
                e.alu(Alu::Cmp, Size::Dword, class, Mem::at(own, 0).indexed(slot, 0));
                e.jump_if(Cc::Equal, yes);
                e.alu_imm(Alu::Cmp, Size::Dword, slot, Class::SECONDARY_CHECK as i32);
                e.jump_if(Cc::NotEqual, no);
                e.mov(Size::Dword, slot, Mem::at(class, offset_of!(Class, secondary_hash) as i32));
                Some((slot, Source::Place(class.into())))
            }
        };
        if let Some((slot, wanted)) = search {
            first_secondary(e, slot, own);
            search_secondaries(e, slot, wanted, no);
            if outcome {
                e.jump(target);
            }
        }
        e.bind(after);
    }
}

impl Selector<'_> {
    /// For `Instance`, `Castable` and `Subtype`.
    pub(super) fn type_check(&mut self, cond: Cond, subject: Value, supertype: Value, is_non_null: bool) -> TypeCheck {
        let is_object = cond != Cond::Subtype;
        let supertype = match self.f.as_class(supertype).map(|class| (class, self.symbol(Target::Class(class)))) {
            None => Supertype::Variable { class: self.clean_input(supertype), slot: self.temporary(Type::Int) },
            Some((known, class)) if is_object && is_exact(known) => Supertype::Exact(class),
            Some((known, class)) if known.check_offset != Class::SECONDARY_CHECK => {
                Supertype::Primary { class, offset: known.check_offset as i32 }
            }
            Some((known, class)) => Supertype::Secondary {
                class,
                hash: known.secondary_hash as i32,
                may_be_equal: !(known.is_interface() && (is_object || self.f[subject].op == Op::ClassOf)),
                slot: self.temporary(Type::Int),
            },
        };
        if is_object && is_non_null {
            let object = self.register(subject);
            self.probe(object, CLASS_OFFSET as i32);
        }
        self.draft.reads_heap = true;
        TypeCheck {
            subject: self.clean_input(subject),
            class: (is_object && !matches!(supertype, Supertype::Exact(_))).then(|| self.temporary(Type::Int)),
            for_null: (is_object && !is_non_null).then_some(cond == Cond::Castable),
            supertype,
        }
    }
}
