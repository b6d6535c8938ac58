//! Reads a module of one entry. Whatever it does not know makes the module invalid.

use std::collections::HashMap;

use crate::arithmetic::{self, Function, Type};

/// The slots of a thread start with these, and go on with the parameters, the registers and the literals.
pub const SPECIAL_REGISTERS: [&str; 4] = ["%ctaid.x", "%ntid.x", "%tid.x", "%laneid"];

pub struct Program {
    pub name: String,
    pub parameters: usize,
    pub slots: Vec<u64>,
    pub instructions: Vec<Instruction>,
}

pub struct Instruction {
    /// A predicate's slot, and the value that it must have.
    pub guard: Option<(usize, u64)>,
    pub operation: Operation,
    /// Slots, in the order of the text.
    pub operands: [usize; 5],
    /// The bits that the first operand holds.
    pub mask: u64,
}

pub enum Operation {
    Compute(Function),
    Unpack,
    Load(Type),
    Store(Type),
    Reduce(Type, Function),
    ShuffleDown,
    Branch(usize),
    Return,
}

#[derive(Default)]
struct Parser<'a> {
    /// The slot and the width of each.
    names: HashMap<String, (usize, u32)>,
    labels: HashMap<&'a str, usize>,
    slots: Vec<u64>,
}

pub fn program(text: &str) -> Option<Program> {
    let (directives, rest) = text.split_once(".entry")?;
    [".version ", ".target sm_", ".address_size 64"].iter().all(|it| directives.contains(it)).then_some(())?;
    let (name, rest) = rest.split_once('(')?;
    let (parameters, body) = rest.split_once(')')?;

    let mut parser = Parser::default();
    SPECIAL_REGISTERS.iter().for_each(|name| parser.declare(name.to_string(), 32));
    for parameter in parameters.split(',') {
        parser.declare(parameter.trim().strip_prefix(".param .u64 ")?.into(), 64);
    }
    let parameters = parser.slots.len() - SPECIAL_REGISTERS.len();

    let mut lines = Vec::new();
    let body = body.trim().strip_prefix('{')?.strip_suffix('}')?;
    for line in body.lines().filter_map(|line| line.split("//").next()).map(str::trim).filter(|it| !it.is_empty()) {
        if let Some(label) = line.strip_suffix(':') {
            parser.labels.insert(label, lines.len()).is_none().then_some(())?;
        } else if let Some(declaration) = line.strip_prefix(".reg .") {
            let (ty, rest) = declaration.split_once(' ')?;
            let (prefix, count) = rest.strip_suffix(">;")?.split_once('<')?;
            let bits = Type::named(ty)?.bits;
            (0..count.parse::<u32>().ok()?).for_each(|number| parser.declare(format!("{prefix}{number}"), bits));
        } else {
            lines.push(line.strip_suffix(';')?);
        }
    }
    let instructions = lines.into_iter().map(|line| parser.instruction(line)).collect::<Option<_>>()?;
    Some(Program { name: name.trim().into(), parameters, slots: parser.slots, instructions })
}

fn literal(text: &str) -> Option<u64> {
    match ["0x", "0f", "0d"].iter().find_map(|prefix| text.strip_prefix(prefix)) {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None => text.parse().ok().map(i64::cast_unsigned),
    }
}

impl Parser<'_> {
    fn declare(&mut self, name: String, bits: u32) {
        self.names.insert(name, (self.slots.len(), bits));
        // A register starts with no value to rely on.
        self.slots.push(0xa5a5_a5a5_a5a5_a5a5 >> (64 - bits));
    }

    fn operand(&mut self, text: &str) -> Option<(usize, u32)> {
        self.names.get(text).copied().or_else(|| {
            self.slots.push(literal(text)?);
            Some((self.slots.len() - 1, 64))
        })
    }

    fn instruction(&mut self, mut line: &str) -> Option<Instruction> {
        let mut guard = None;
        if let Some(guarded) = line.strip_prefix('@') {
            let predicate;
            (predicate, line) = guarded.split_once(' ')?;
            guard = Some((self.operand(predicate.trim_start_matches('!'))?.0, u64::from(!predicate.starts_with('!'))));
        }
        let (opcode, rest) = line.split_once(' ').unwrap_or((line, ""));
        let operation = match *opcode.split('.').collect::<Vec<_>>() {
            ["ret"] => Operation::Return,
            ["bra"] => Operation::Branch(*self.labels.get(rest)?),
            ["ld", "param", "u64"] => Operation::Compute(Box::new(|a, _, _| a)),
            ["ld", "global", ty] => Operation::Load(Type::named(ty)?),
            ["st", "global", ty] => Operation::Store(Type::named(ty)?),
            ["red", "global", op, ty] => Operation::Reduce(Type::named(ty)?, arithmetic::function(&[op, ty])?),
            ["shfl", "sync", "down", "b32"] if rest.ends_with(", 31, -1") => Operation::ShuffleDown,
            ["mov", "b64"] if rest.starts_with('{') => Operation::Unpack,
            ["mov", "b64"] if rest.ends_with('}') => Operation::Compute(Box::new(|low, high, _| high << 32 | low)),
            ref words => Operation::Compute(arithmetic::function(words)?),
        };
        let mut instruction = Instruction { guard, operation, operands: [0; 5], mask: 0 };
        if !matches!(instruction.operation, Operation::Return | Operation::Branch(_)) {
            for (index, text) in rest.split(',').enumerate() {
                let (slot, bits) = self.operand(text.trim_matches([' ', '[', ']', '{', '}']))?;
                *instruction.operands.get_mut(index)? = slot;
                if index == 0 {
                    instruction.mask = u64::MAX >> (64 - bits);
                }
            }
        }
        Some(instruction)
    }
}
