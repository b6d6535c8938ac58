//! The instructions that compute a value, as the PTX ISA defines them, which is often not as Java does.
//!
//! An undefined result is junk, and a NaN loses its payload. Arithmetic that names no rounding, which `ptxas` may fuse,
//! is unknown here.

use std::cmp::Ordering;

pub type Function = Box<dyn Fn(u64, u64, u64) -> u64 + Send + Sync>;

const JUNK: u64 = 0x5eed_5eed_5eed_5eed;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Type {
    /// `b`, `s`, `u` or `f`.
    kind: char,
    pub bits: u32,
}

impl Type {
    pub fn named(name: &str) -> Option<Self> {
        if name == "pred" {
            return Some(Self { kind: 'b', bits: 1 });
        }
        let kind = name.chars().next().filter(|&kind| "bsuf".contains(kind))?;
        Some(Self { kind, bits: name[1..].parse().ok().filter(|bits| [8, 16, 32, 64].contains(bits))? })
    }

    pub fn integer(self, bits: u64) -> i128 {
        let (spare, top) = (64 - self.bits, bits << (64 - self.bits));
        if self.kind == 's' { (top.cast_signed() >> spare).into() } else { (top >> spare).into() }
    }

    fn float(self, bits: u64) -> f64 {
        if self.bits == 32 { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits) }
    }

    /// Rounds to nearest. For the four operations and the square root, rounding twice equals rounding once.
    fn float_bits(self, value: f64) -> u64 {
        match self.bits {
            _ if value.is_nan() => u64::MAX >> (65 - self.bits),
            32 => (value as f32).to_bits().into(),
            _ => value.to_bits(),
        }
    }

    fn lowest(self) -> i128 {
        -(1 << (self.bits - 1))
    }
}

fn boxed(function: impl Fn(u64, u64, u64) -> u64 + Send + Sync + 'static) -> Option<Function> {
    Some(Box::new(function))
}

/// `words` are the parts of the opcode.
pub fn function(words: &[&str]) -> Option<Function> {
    let (ty, words) = words.split_last()?;
    let ty = Type::named(ty)?;
    match *words {
        ["mov"] => boxed(|a, _, _| a),
        ["selp"] => boxed(|a, b, predicate| if predicate == 1 { a } else { b }),
        ["setp", relation] => comparison(relation, ty),
        ["cvt", to] => conversion("", Type::named(to)?, ty),
        ["cvt", rounding, to] => conversion(rounding, Type::named(to)?, ty),
        _ if ty.kind == 'f' => on_floats(words, ty),
        _ => on_integers(words, ty),
    }
}

fn on_integers(words: &[&str], ty: Type) -> Option<Function> {
    // A distance is a `.u32` whatever the type, and is clamped.
    let distance = move |b: u64| (b as u32).min(ty.bits);
    let operation: fn(Type, i128, i128) -> i128 = match (words, ty.kind) {
        (["shl"], 'b') => return boxed(move |a, b, _| (ty.integer(a) << distance(b)) as u64),
        (["shr"], _) => return boxed(move |a, b, _| (ty.integer(a) >> distance(b)) as u64),
        (["and"], 'b') => |_, a, b| a & b,
        (["or"], 'b') => |_, a, b| a | b,
        (["xor"], 'b') => |_, a, b| a ^ b,
        (["popc"], 'b') => |_, a, _| a.count_ones().into(),
        (["clz"], 'b') => |ty, a, _| (a.leading_zeros() - (128 - ty.bits)).into(),
        (["brev"], 'b') => |ty, a, _| (a.cast_unsigned().reverse_bits() >> (128 - ty.bits)).cast_signed(),
        (_, 'b') => return None,
        (["add"], _) => |_, a, b| a + b,
        (["sub"], _) => |_, a, b| a - b,
        (["neg"], 's') => |_, a, _| -a,
        (["min"], _) => |_, a, b| a.min(b),
        (["max"], _) => |_, a, b| a.max(b),
        (["mul", "lo"], _) => |_, a, b| a.wrapping_mul(b),
        (["mul", "hi"], _) => |ty, a, b| a.wrapping_mul(b) >> ty.bits,
        (["div"], _) => |ty, a, b| if b == 0 || (a, b) == (ty.lowest(), -1) { JUNK.into() } else { a / b },
        (["rem"], 'u') => |_, a, b| a.checked_rem(b).unwrap_or(JUNK.into()),
        _ => return None,
    };
    boxed(move |a, b, _| operation(ty, ty.integer(a), ty.integer(b)) as u64)
}

fn on_floats(words: &[&str], ty: Type) -> Option<Function> {
    let operation: fn(f64, f64, f64) -> f64 = match words {
        ["add", "rn"] => |a, b, _| a + b,
        ["sub", "rn"] => |a, b, _| a - b,
        ["mul", "rn"] => |a, b, _| a * b,
        ["div", "rn"] => |a, b, _| a / b,
        ["sqrt", "rn"] => |a, _, _| a.sqrt(),
        ["fma", "rn"] if ty.bits == 32 => |a, b, c| (a as f32).mul_add(b as f32, c as f32).into(),
        ["fma", "rn"] => f64::mul_add,
        ["neg"] => |a, _, _| -a,
        ["abs"] => |a, _, _| a.abs(),
        _ => return None,
    };
    boxed(move |a, b, c| ty.float_bits(operation(ty.float(a), ty.float(b), ty.float(c))))
}

fn comparison(relation: &str, ty: Type) -> Option<Function> {
    let without_u = relation.strip_suffix('u').filter(|_| ty.kind == 'f');
    let if_unordered = without_u.is_some() || relation == "nan";
    let holds: fn(Ordering) -> bool = match without_u.unwrap_or(relation) {
        "eq" => Ordering::is_eq,
        "ne" => Ordering::is_ne,
        "lt" => Ordering::is_lt,
        "le" => Ordering::is_le,
        "gt" => Ordering::is_gt,
        "ge" => Ordering::is_ge,
        "nan" if ty.kind == 'f' => |_| false,
        _ => return None,
    };
    match ty.kind {
        'f' => boxed(move |a, b, _| ty.float(a).partial_cmp(&ty.float(b)).map_or(if_unordered, holds).into()),
        _ => boxed(move |a, b, _| holds(ty.integer(a).cmp(&ty.integer(b))).into()),
    }
}

fn conversion(rounding: &str, to: Type, from: Type) -> Option<Function> {
    match (rounding, to.kind, from.kind) {
        ("", 's' | 'u', 's' | 'u') => boxed(move |a, _, _| from.integer(a) as u64),
        ("rn", 'f', 's' | 'u') if to.bits == 32 => boxed(move |a, _, _| (from.integer(a) as f32).to_bits().into()),
        ("rn", 'f', 's' | 'u') => boxed(move |a, _, _| (from.integer(a) as f64).to_bits()),
        ("rzi", 's', 'f') => boxed(move |a, _, _| match from.float(a) {
            value if !value.is_nan() => (value as i128).clamp(to.lowest(), !to.lowest()) as u64,
            _ if from.bits == 64 || to.bits == 64 => to.lowest() as u64,
            _ => 0,
        }),
        (_, 'f', 'f') => {
            let round: fn(f64) -> f64 = match (rounding, to.bits.cmp(&from.bits)) {
                ("", Ordering::Greater) | ("rn", Ordering::Less) => |value| value,
                ("rmi", Ordering::Equal) => f64::floor,
                ("rpi", Ordering::Equal) => f64::ceil,
                ("rni", Ordering::Equal) => f64::round_ties_even,
                _ => return None,
            };
            boxed(move |a, _, _| to.float_bits(round(from.float(a))))
        }
        _ => None,
    }
}
