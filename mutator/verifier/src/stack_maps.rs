//! Expands a `StackMapTable` (JVMS 4.7.4) into whole frames.

use std::ops::Range;

use craton_bytecode::{Bci, Opcode};
use craton_classfile::{Reader, Tag, Truncated};

use crate::fault::{Checked, Fault, broken, require};
use crate::frame::FrameView;
use crate::outline::Outline;
use crate::rules::Verifier;
use crate::types::Type;

#[derive(Clone)]
struct StackMap {
    bci: Bci,
    locals: Range<usize>,
    stack: Range<usize>,
    this_is_uninitialized: bool,
}

/// Frames that repeat, shorten or extend the previous locals share their storage.
#[derive(Default)]
pub(crate) struct StackMaps {
    maps: Vec<StackMap>,
    locals: Vec<Type>,
    stacks: Vec<Type>,
}

impl From<Truncated> for Box<Fault> {
    fn from(_: Truncated) -> Self {
        Box::new(Fault::StackMapFormat("access beyond the end of attribute"))
    }
}

impl StackMaps {
    /// The verifier's frame must be the one on entry.
    pub fn read(&mut self, verifier: &mut Verifier, outline: &Outline, table: Option<&[u8]>) -> Checked {
        self.maps.clear();
        let Some(table) = table.filter(|table| !table.is_empty()) else { return Ok(()) };
        self.stacks.clear();
        self.locals.clone_from(&verifier.frame.locals);
        let this_is_uninitialized = verifier.frame.this_is_uninitialized;
        let mut map = StackMap { bci: Bci::MAX, locals: 0..self.locals.len(), stack: 0..0, this_is_uninitialized };
        let mut source = Source { at: Reader::new(table), verifier, outline };
        let count = usize::from(source.at.u16()?);
        while self.maps.len() < count && !source.at.rest().is_empty() {
            self.advance(&mut map, &mut source)?;
            require!(outline.is_start(map.bci), "StackMapTable error: bad offset");
            self.maps.push(map.clone());
        }
        let is_whole = count == 0 || self.maps.len() == count && source.at.rest().is_empty();
        if is_whole { Ok(()) } else { Fault::StackMapFormat("wrong attribute size").raise() }
    }

    /// Turns `map` into the frame that follows it.
    fn advance(&mut self, map: &mut StackMap, source: &mut Source) -> Checked {
        let frame_type = source.at.u8()?;
        let delta = match frame_type {
            ..128 => u16::from(frame_type % 64),
            128..247 => {
                return source.at.u16().map_err(Box::from).and(Fault::StackMapFormat("reserved frame type").raise());
            }
            247.. => source.at.u16()?,
        };
        map.bci = map.bci.wrapping_add(1) + Bci::from(delta);
        let mut stack_items = 0;
        match frame_type {
            64..128 | 247 => stack_items = 1,
            248..=250 => {
                for _ in frame_type..251 {
                    let Some(last) = self.locals[map.locals.clone()].last() else {
                        return Fault::Table("StackMapTable format error: bad type array size".into()).raise();
                    };
                    map.locals.end -= 1 + usize::from(last.is_second());
                }
                map.this_is_uninitialized = self.locals[map.locals.clone()].contains(&Type::UninitializedThis);
            }
            252.. => {
                let end = self.locals.len();
                let count = if frame_type == 255 {
                    (map.locals, map.this_is_uninitialized) = (end..end, false);
                    source.at.u16()?
                } else {
                    u16::from(frame_type - 251)
                };
                if map.locals.end != end {
                    self.locals.extend_from_within(map.locals.clone());
                    map.locals.start = end;
                }
                let limit = map.locals.start + source.verifier.frame.max_locals;
                map.this_is_uninitialized |= source.append(count, &mut self.locals, limit)?;
                map.locals.end = self.locals.len();
                stack_items = if frame_type == 255 { source.at.u16()? } else { 0 };
            }
            _ => {}
        }
        let start = self.stacks.len();
        map.this_is_uninitialized |=
            source.append(stack_items, &mut self.stacks, start + source.verifier.frame.max_stack)?;
        map.stack = start..self.stacks.len();
        Ok(())
    }

    /// Where the frame numbered `index` applies; beyond any code if there are no more.
    #[inline]
    pub fn bci(&self, index: usize) -> Bci {
        self.maps.get(index).map_or(Bci::MAX, |map| map.bci)
    }

    #[inline]
    pub fn frame(&self, index: usize) -> FrameView<'_> {
        let StackMap { locals, stack, this_is_uninitialized, .. } = self.maps[index].clone();
        FrameView { locals: &self.locals[locals], stack: &self.stacks[stack], this_is_uninitialized }
    }

    #[inline]
    pub fn frame_at(&self, target: Bci) -> Checked<FrameView<'_>> {
        match self.maps.binary_search_by_key(&target, |map| map.bci) {
            Ok(index) => Ok(self.frame(index)),
            Err(_) => broken(format_args!("Expecting a stackmap frame at branch target {}", target as i32)),
        }
    }
}

struct Source<'s, 'a> {
    at: Reader<'s>,
    verifier: &'s mut Verifier<'a>,
    outline: &'s Outline,
}

impl Source<'_, '_> {
    /// Reads `count` types into `slots`, which may grow to `limit`, and tells whether one is the uninitialized `this`.
    fn append(&mut self, count: u16, slots: &mut Vec<Type>, limit: usize) -> Checked<bool> {
        let start = slots.len();
        for _ in 0..count {
            self.read_type()?.append_to(slots);
        }
        if slots.len() > limit {
            return Fault::Table("StackMapTable format error: bad type array size".into()).raise();
        }
        Ok(slots[start..].contains(&Type::UninitializedThis))
    }

    fn read_type(&mut self) -> Checked<Type> {
        const PLAIN: [Type; 7] =
            [Type::Top, Type::Int, Type::Float, Type::Double, Type::Long, Type::Null, Type::UninitializedThis];
        match self.at.u8()? {
            tag @ ..7 => Ok(PLAIN[usize::from(tag)]),
            7 => match self.at.u16()? {
                index if self.verifier.class.pool.tag(index) == Tag::Class => {
                    self.verifier.class_constant(index).map(Type::Object)
                }
                _ => Fault::StackMapFormat("bad class index").raise(),
            },
            8 => match Bci::from(self.at.u16()?) {
                bci if self.outline.is_start(bci) && self.verifier.code[bci as usize] == Opcode::New as u8 => {
                    Ok(Type::Uninitialized(bci))
                }
                _ => Fault::Table("StackMapTable format error: bad offset for Uninitialized".into()).raise(),
            },
            _ => Fault::StackMapFormat("bad verification type").raise(),
        }
    }
}
