//! The code buffer: labels, and the jumps and padding whose sizes depend on where labels end up.
//!
//! Jumps and padding are *gaps* between the bytes of other instructions. All jumps start short and grow until each
//! reaches its target; none shrinks, so that ends.

use crate::{Cc, Imm, Symbol};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Label(u32);

/// After `bytes` fixed bytes and `gaps` gaps.
#[derive(Clone, Copy, PartialEq)]
struct Position {
    bytes: u32,
    gaps: u32,
}

const UNBOUND: Position = Position { bytes: u32::MAX, gaps: u32::MAX };

#[derive(Clone, Copy)]
enum Filling {
    Jump {
        condition: Option<Cc>,
        target: Label,
    },
    Padding {
        alignment: u8,
        limit: u8,
    },
    /// Padding that puts the code up to `end` into as few lines as it can fit in.
    LinePadding {
        end: Label,
        limit: u8,
    },
}

struct Gap {
    after_bytes: u32,
    size: u8,
    filling: Filling,
}

/// Something to add to the 4 bytes at a position.
#[derive(Clone, Copy)]
pub(crate) enum Fixup {
    Symbol(Symbol),
    /// The distance from the field to the label.
    Relative(Label),
    /// The offset of the label in the code.
    Offset(Label),
}

const SHORT_JUMP: u8 = 2;
const LINE_BYTES: u32 = 64;

const NOPS: [&[u8]; 10] = [
    &[0x90],
    &[0x66, 0x90],
    &[0x0f, 0x1f, 0x00],
    &[0x0f, 0x1f, 0x40, 0x00],
    &[0x0f, 0x1f, 0x44, 0x00, 0x00],
    &[0x66, 0x0f, 0x1f, 0x44, 0x00, 0x00],
    &[0x0f, 0x1f, 0x80, 0x00, 0x00, 0x00, 0x00],
    &[0x0f, 0x1f, 0x84, 0x00, 0x00, 0x00, 0x00, 0x00],
    &[0x66, 0x0f, 0x1f, 0x84, 0x00, 0x00, 0x00, 0x00, 0x00],
    &[0x66, 0x2e, 0x0f, 0x1f, 0x84, 0x00, 0x00, 0x00, 0x00, 0x00],
];

#[derive(Default)]
pub struct Assembler {
    pub(crate) bytes: Vec<u8>,
    /// Whether vector instructions take their VEX form.
    pub(crate) avx: bool,
    gaps: Vec<Gap>,
    labels: Vec<Position>,
    fixups: Vec<(Position, Fixup)>,
}

pub struct Assembled {
    pub code: Vec<u8>,
    /// The offset of each field that has a symbol.
    pub relocations: Vec<(u32, Symbol)>,
    offsets: Vec<u32>,
}

impl Assembled {
    pub fn offset(&self, label: Label) -> u32 {
        self.offsets[label.0 as usize]
    }
}

impl Assembler {
    pub fn new(avx: bool) -> Assembler {
        Assembler { avx, bytes: Vec::with_capacity(1024), ..Assembler::default() }
    }

    fn position(&self) -> Position {
        Position { bytes: self.bytes.len() as u32, gaps: self.gaps.len() as u32 }
    }

    pub fn label(&mut self) -> Label {
        self.labels.push(UNBOUND);
        Label(self.labels.len() as u32 - 1)
    }

    pub fn bind(&mut self, label: Label) {
        self.labels[label.0 as usize] = self.position();
    }

    pub fn here(&mut self) -> Label {
        let label = self.label();
        self.bind(label);
        label
    }

    pub fn data(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
    }

    pub(crate) fn fix_next(&mut self, fixup: Fixup) {
        self.fixups.push((self.position(), fixup));
    }

    pub(crate) fn dword(&mut self, immediate: Imm) {
        if let Some(symbol) = immediate.symbol {
            self.fix_next(Fixup::Symbol(symbol));
        }
        self.data(&immediate.value.to_le_bytes());
    }

    /// Four bytes that hold the address of `label`, where `code` stands for the address of offset 0.
    pub fn address_of(&mut self, label: Label, code: Symbol) {
        self.fix_next(Fixup::Offset(label));
        self.dword(code.into());
    }

    fn gap(&mut self, size: u8, filling: Filling) {
        self.gaps.push(Gap { after_bytes: self.bytes.len() as u32, size, filling });
    }

    pub fn jump(&mut self, target: Label) {
        self.gap(SHORT_JUMP, Filling::Jump { condition: None, target });
    }

    pub fn jump_if(&mut self, condition: Cc, target: Label) {
        self.gap(SHORT_JUMP, Filling::Jump { condition: Some(condition), target });
    }

    /// Pads to a multiple of `alignment`, a power of two, unless that takes more than `limit` bytes.
    pub fn align(&mut self, alignment: u8, limit: u8) {
        self.gap(0, Filling::Padding { alignment, limit });
    }

    /// Pads to the next cache line if the code from here to `end` then spans fewer lines, and `limit` bytes suffice.
    pub fn fit_lines(&mut self, end: Label, limit: u8) {
        self.gap(0, Filling::LinePadding { end, limit });
    }

    fn bound(&self, label: Label) -> Position {
        let position = self.labels[label.0 as usize];
        assert!(position != UNBOUND, "a label is used but not bound");
        position
    }

    /// Sizes the padding for the present sizes of the jumps. `growth[i]` becomes the bytes of the first `i` gaps.
    fn lay_out(&mut self, growth: &mut Vec<u32>) {
        growth.clear();
        growth.push(0);
        let mut total = 0;
        for index in 0..self.gaps.len() {
            let start = self.gaps[index].after_bytes + total;
            let within = |padding: u32, limit: u8| if padding <= limit.into() { padding as u8 } else { 0 };
            self.gaps[index].size = match self.gaps[index].filling {
                Filling::Jump { .. } => self.gaps[index].size,
                Filling::Padding { alignment, limit } => within(start.wrapping_neg() & u32::from(alignment - 1), limit),
                Filling::LinePadding { end, limit } => {
                    let end = self.bound(end);
                    let inner = self.gaps.get(index + 1..end.gaps as usize).unwrap_or_default();
                    let inner: u32 = inner.iter().map(|gap| u32::from(gap.size)).sum();
                    let length = end.bytes.saturating_sub(self.gaps[index].after_bytes) + inner;
                    let helps = (start % LINE_BYTES + length).div_ceil(LINE_BYTES) > length.div_ceil(LINE_BYTES);
                    if helps { within(start.wrapping_neg() % LINE_BYTES, limit) } else { 0 }
                }
            };
            total += u32::from(self.gaps[index].size);
            growth.push(total);
        }
    }

    /// Lengthens the short jumps that do not reach, and says whether there were any.
    fn lengthen_jumps(&mut self, growth: &[u32]) -> bool {
        let mut changed = false;
        for index in 0..self.gaps.len() {
            let Gap { after_bytes, size: SHORT_JUMP, filling: Filling::Jump { condition, target } } = self.gaps[index]
            else {
                continue;
            };
            let target = self.bound(target);
            let distance = (target.bytes + growth[target.gaps as usize]).wrapping_sub(after_bytes + growth[index + 1]);
            if i8::try_from(distance as i32).is_err() {
                self.gaps[index].size = if condition.is_some() { 6 } else { 5 };
                changed = true;
            }
        }
        changed
    }

    pub fn finish(mut self) -> Assembled {
        let mut growth = Vec::with_capacity(self.gaps.len() + 1);
        self.lay_out(&mut growth);
        while self.lengthen_jumps(&growth) {
            self.lay_out(&mut growth);
        }
        let offset = |position: Position| position.bytes + growth[position.gaps as usize];
        let mut code = Vec::with_capacity(offset(self.position()) as usize);
        let mut copied = 0;
        for gap in &self.gaps {
            code.extend_from_slice(&self.bytes[copied..gap.after_bytes as usize]);
            copied = gap.after_bytes as usize;
            let Filling::Jump { condition, target } = gap.filling else {
                write_padding(&mut code, gap.size.into());
                continue;
            };
            let distance = offset(self.bound(target)).wrapping_sub(code.len() as u32 + u32::from(gap.size));
            let [a, b, c, d] = distance.to_le_bytes();
            match (condition, gap.size) {
                (None, SHORT_JUMP) => code.extend_from_slice(&[0xeb, a]),
                (None, _) => code.extend_from_slice(&[0xe9, a, b, c, d]),
                (Some(condition), SHORT_JUMP) => code.extend_from_slice(&[0x70 + condition as u8, a]),
                (Some(condition), _) => code.extend_from_slice(&[0x0f, 0x80 + condition as u8, a, b, c, d]),
            }
        }
        code.extend_from_slice(&self.bytes[copied..]);

        let mut relocations = Vec::new();
        for &(position, fixup) in &self.fixups {
            let field = offset(position);
            let addend = match fixup {
                Fixup::Symbol(symbol) => {
                    relocations.push((field, symbol));
                    continue;
                }
                Fixup::Relative(label) => offset(self.bound(label)).wrapping_sub(field),
                Fixup::Offset(label) => offset(self.bound(label)),
            };
            let bytes = code[field as usize..].first_chunk_mut().expect("a fixup precedes its field");
            *bytes = u32::from_le_bytes(*bytes).wrapping_add(addend).to_le_bytes();
        }
        let offsets = self.labels.iter().map(|&at| if at == UNBOUND { u32::MAX } else { offset(at) }).collect();
        Assembled { code, relocations, offsets }
    }
}

fn write_padding(code: &mut Vec<u8>, mut bytes: usize) {
    while bytes > 0 {
        let nop = NOPS[bytes.min(NOPS.len()) - 1];
        code.extend_from_slice(nop);
        bytes -= nop.len();
    }
}
