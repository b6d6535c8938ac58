//! Which instructions do an operation on vectors, with AVX2 alone or with AVX-512.
//!
//! Invariant: what the vectorizer is told is supported is exactly what has a plan.

use craton_assembler::packed::{self as p, Form, Packed};
use craton_ir::{Access, Binary, Cond, Inst, Lanes, Op, Order, Type, Unary, VectorOp};
use craton_layout::BasicType;

use super::float::rounding;
use crate::Cpu;

/// The register field of a shift by an immediate.
const LOGICAL: u8 = 2;
const ARITHMETIC: u8 = 4;
const LEFT: u8 = 6;

/// Gives a mask register with AVX-512, and else a vector with all bits set in the lanes where it holds.
#[derive(Clone, Copy)]
pub struct Comparison {
    pub form: Form,
    pub lanes: Lanes,
    pub is_swapped: bool,
    pub is_negated: bool,
}

#[derive(Clone, Copy)]
pub struct Shift {
    pub by_immediate: Form,
    pub operation: u8,
}

#[derive(Clone, Copy)]
pub enum Plan {
    Unary(Form),
    Binary(Form),
    /// The other operand has these bits in each 8 bytes.
    WithConstant(Form, u64),
    Negate(Form),
    /// With its form for a count in a register.
    Shift(Shift, Form),
    /// Keeps as many low bits of each `int`, by shifting left and then right.
    Extend(Shift, u8),
    /// From `long`s to `int`s.
    Narrow,
    MultiplyAdd(Form),
    Load(Form),
    Store(Form),
    /// With AVX-512, the instruction that makes a mask register of the mask.
    Masked(Form, Option<Form>),
    Splat(Form),
    /// Reverses the bytes of each lane.
    Reverse(Form),
    Insert(Form),
    Extract(u8),
    Join(Form),
    LaneNumbers,
    Select(Comparison),
    LaneBits(Comparison),
    Reduce(Packed),
    End,
}

pub fn is_wide(lanes: Lanes) -> bool {
    lanes.element.size_shift() == 3
}

fn binary(op: Binary, element: BasicType) -> Option<Packed> {
    let [int, long, float, double] = match op {
        Binary::Add => [p::VPADDD, p::VPADDQ, p::VADDPS, p::VADDPD].map(Some),
        Binary::Sub => [p::VPSUBD, p::VPSUBQ, p::VSUBPS, p::VSUBPD].map(Some),
        Binary::Mul => [p::VPMULLD, p::VPMULLQ, p::VMULPS, p::VMULPD].map(Some),
        Binary::Div => [None, None, Some(p::VDIVPS), Some(p::VDIVPD)],
        Binary::Min => [Some(p::VPMINSD), Some(p::VPMINSQ), None, None],
        Binary::Max => [Some(p::VPMAXSD), Some(p::VPMAXSQ), None, None],
        Binary::And => [Some(p::VPAND); 4],
        Binary::Or => [Some(p::VPOR); 4],
        Binary::Xor => [Some(p::VPXOR); 4],
        Binary::Shl => [Some(p::VPSLLVD), Some(p::VPSLLVQ), None, None],
        Binary::Shr => [Some(p::VPSRAVD), Some(p::VPSRAVQ), None, None],
        Binary::UnsignedShr => [Some(p::VPSRLVD), Some(p::VPSRLVQ), None, None],
        _ => return None,
    };
    match element {
        BasicType::Int => int,
        BasicType::Long => long,
        BasicType::Float => float,
        BasicType::Double => double,
        _ => {
            let is_short = element == BasicType::Short;
            match op {
                Binary::Add => Some(if is_short { p::VPADDW } else { p::VPADDB }),
                Binary::Sub => Some(if is_short { p::VPSUBW } else { p::VPSUBB }),
                Binary::Mul => is_short.then_some(p::VPMULLW),
                Binary::And | Binary::Or | Binary::Xor => int,
                _ => None,
            }
        }
    }
}

fn shift(op: Binary, lanes: Lanes) -> (Shift, Form) {
    let (operation, by_immediate, by_register) = match op {
        Binary::Shl => (LEFT, [p::SHIFT_D, p::SHIFT_Q], [p::VPSLLD, p::VPSLLQ]),
        Binary::UnsignedShr => (LOGICAL, [p::SHIFT_D, p::SHIFT_Q], [p::VPSRLD, p::VPSRLQ]),
        _ => (ARITHMETIC, [p::SHIFT_D, p::SHIFT_Q_EVEX], [p::VPSRAD, p::VPSRAQ]),
    };
    let sized = |forms: [Packed; 2]| forms[usize::from(is_wide(lanes))].at(lanes.bytes());
    (Shift { by_immediate: sized(by_immediate), operation }, sized(by_register))
}

pub fn left_shift(lanes: Lanes) -> Shift {
    shift(Binary::Shl, lanes).0
}

fn unary(op: Unary, from: Lanes, to: Lanes) -> Option<Plan> {
    use BasicType::{Double, Float, Int, Long};
    let bytes = from.bytes().max(to.bytes());
    let signs: u64 = if is_wide(from) { 1 << 63 } else { 1 << 63 | 1 << 31 };
    let packed = match (op, from.element, to.element) {
        (Unary::Neg, Float | Double, _) => return Some(Plan::WithConstant(p::VPXOR.at(bytes), signs)),
        (Unary::Abs, Float | Double, _) => return Some(Plan::WithConstant(p::VPAND.at(bytes), !signs)),
        (Unary::Neg, element, _) => return Some(Plan::Negate(binary(Binary::Sub, element)?.at(bytes))),
        (Unary::Floor | Unary::Ceil | Unary::Rint, ..) => {
            let round = if is_wide(from) { p::VROUNDPD } else { p::VROUNDPS };
            return Some(Plan::Unary(round.at(bytes).with(rounding(op))));
        }
        (Unary::ToByte, ..) => return Some(Plan::Extend(shift(Binary::Shr, from).0, 8)),
        (Unary::ToShort, ..) => return Some(Plan::Extend(shift(Binary::Shr, from).0, 16)),
        (Unary::ToChar, ..) => return Some(Plan::WithConstant(p::VPAND.at(bytes), 0xffff_0000_ffff)),
        (Unary::Convert, Long, Int) => return Some(Plan::Narrow),
        (Unary::ReverseBytes, ..) => return Some(Plan::Reverse(p::VPSHUFB.at(bytes))),
        (Unary::BitCount, Int, Int) if Cpu::counts_bits_in_lanes() => p::VPOPCNTD,
        (Unary::BitCount, Long, Long) if Cpu::counts_bits_in_lanes() => p::VPOPCNTQ,
        (Unary::Abs, Int, _) => p::VPABSD,
        (Unary::Abs, Long, _) => p::VPABSQ,
        (Unary::Sqrt, Float, _) => p::VSQRTPS,
        (Unary::Sqrt, Double, _) => p::VSQRTPD,
        (Unary::Reinterpret, ..) => p::VMOVUPS,
        (Unary::ZeroExtend, ..) => p::VPMOVZXDQ,
        (Unary::Convert, Int, Long) => p::VPMOVSXDQ,
        (Unary::Convert, Int, Float) => p::VCVTDQ2PS,
        (Unary::Convert, Int, Double) => p::VCVTDQ2PD,
        (Unary::Convert, Long, Float) => p::VCVTQQ2PS,
        (Unary::Convert, Long, Double) => p::VCVTQQ2PD,
        (Unary::Convert, Float, Double) => p::VCVTPS2PD,
        (Unary::Convert, Double, Float) => p::VCVTPD2PS,
        _ => return None,
    };
    Some(Plan::Unary(packed.at(bytes)))
}

fn comparison(cond: Cond, lanes: Lanes, has_avx512: bool) -> Option<Comparison> {
    let is_negated = !cond.is_positive();
    let sized = |forms: [Packed; 2]| forms[usize::from(is_wide(lanes))].at(lanes.bytes());
    let floats = sized(if has_avx512 { [p::VCMPPS_MASK, p::VCMPPD_MASK] } else { [p::VCMPPS, p::VCMPPD] });
    let (signed, unsigned) = (sized([p::VPCMPD_MASK, p::VPCMPQ_MASK]), sized([p::VPCMPUD_MASK, p::VPCMPUQ_MASK]));
    let greater = sized([p::VPCMPGTD, p::VPCMPGTQ]);
    // The predicates are equal (0), less (1) and less or equal (2); adding 4 negates one.
    let predicate = |form: Form, number: u8| (form.with(number + 4 * u8::from(is_negated)), false, false);
    let (form, is_swapped, is_negated) = match (if is_negated { cond.negated() } else { cond }, has_avx512) {
        (Cond::FloatEq, _) => predicate(floats, 0),
        (Cond::FloatLt, _) => predicate(floats, 1),
        (Cond::FloatLe, _) => predicate(floats, 2),
        (Cond::Eq, true) => predicate(signed, 0),
        (Cond::Lt, true) => predicate(signed, 1),
        (Cond::Le, true) => predicate(signed, 2),
        (Cond::Below, true) => predicate(unsigned, 1),
        (Cond::BelowEq, true) => predicate(unsigned, 2),
        (Cond::Eq, false) => (sized([p::VPCMPEQD, p::VPCMPEQQ]), false, is_negated),
        (Cond::Lt, false) => (greater, true, is_negated),
        (Cond::Le, false) => (greater, false, !is_negated),
        _ => return None,
    };
    Some(Comparison { form, lanes, is_swapped, is_negated })
}

fn load(access: Access, lanes: Lanes) -> Option<Form> {
    let packed = match (access.basic_type, lanes.element) {
        _ if access.basic_type.size_shift() == lanes.element.size_shift() => {
            if is_wide(lanes) {
                p::VMOVUPD
            } else {
                p::VMOVUPS
            }
        }
        (BasicType::Byte, BasicType::Int) => p::VPMOVSXBD,
        (BasicType::Boolean, BasicType::Int) => p::VPMOVZXBD,
        (BasicType::Short, BasicType::Int) => p::VPMOVSXWD,
        (BasicType::Char, BasicType::Int) => p::VPMOVZXWD,
        _ => return None,
    };
    Some(packed.at(lanes.bytes()))
}

fn store(access: Access, lanes: Lanes) -> Option<Form> {
    let packed = match (access.basic_type.size_shift(), lanes.element) {
        (size, element) if size == element.size_shift() => {
            if is_wide(lanes) {
                p::VMOVUPD_STORE
            } else {
                p::VMOVUPS_STORE
            }
        }
        (0, BasicType::Int) => p::VPMOVDB_STORE,
        (1, BasicType::Int) => p::VPMOVDW_STORE,
        _ => return None,
    };
    Some(packed.at(lanes.bytes()))
}

/// AVX2 has its own instructions, for elements that are as wide as the lanes of the mask.
fn masked(whole: Form, with_avx2: [Packed; 2], access: Access, mask: Lanes, has_avx512: bool) -> Option<Plan> {
    let sized = |forms: [Packed; 2]| forms[usize::from(is_wide(mask))].at(mask.bytes());
    match has_avx512 {
        true => Some(Plan::Masked(whole, Some(sized([p::VPTESTMD, p::VPTESTMQ])))),
        false => {
            (access.basic_type.size_shift() == mask.element.size_shift()).then(|| Plan::Masked(sized(with_avx2), None))
        }
    }
}

/// `types` are those of the operands.
pub fn plan(inst: &Inst, types: &[Type], has_avx512: bool) -> Option<Plan> {
    let (result, first) = (inst.ty.lanes(), types.first().and_then(|ty| ty.lanes()));

    let plan = match inst.op {
        Op::Binary(op @ (Binary::Shl | Binary::Shr | Binary::UnsignedShr)) if types[1] == Type::Int => {
            let (by_immediate, by_register) = shift(op, result?);
            Plan::Shift(by_immediate, by_register)
        }
        Op::Binary(op) => Plan::Binary(binary(op, result?.element)?.at(result?.bytes())),
        Op::Unary(op) => unary(op, first?, result?)?,
        Op::Fma => {
            Plan::MultiplyAdd(if is_wide(result?) { p::VFMADD231PD } else { p::VFMADD231PS }.at(result?.bytes()))
        }
        Op::Select(cond) => Plan::Select(comparison(cond, first?, has_avx512)?),
        Op::Load(access) | Op::Store(access) if access.order != Order::Plain => return None,
        Op::Load(access) => Plan::Load(load(access, result?)?),
        Op::Store(access) => Plan::Store(store(access, types.last()?.lanes()?)?),
        Op::Vector(VectorOp::LoadWhere(access)) => {
            masked(load(access, result?)?, [p::VPMASKMOVD, p::VPMASKMOVQ], access, types[2].lanes()?, has_avx512)?
        }
        Op::Vector(VectorOp::StoreWhere(access)) => {
            let (whole, with_avx2) = (store(access, types[3].lanes()?)?, [p::VPMASKMOVD_STORE, p::VPMASKMOVQ_STORE]);
            masked(whole, with_avx2, access, types[2].lanes()?, has_avx512)?
        }
        Op::Vector(VectorOp::Insert(lane)) => Plan::Insert(match result?.element {
            BasicType::Int => p::VPINSRD.at(16).with(lane),
            BasicType::Long => p::VPINSRQ.at(16).with(lane),
            BasicType::Float => p::VINSERTPS.at(16).with(lane << 4),
            _ => p::VMOVHPS.at(16),
        }),
        Op::Vector(VectorOp::Extract(lane)) => Plan::Extract(lane),
        Op::Vector(VectorOp::Join) => {
            Plan::Join(if result?.bytes() == 64 { p::VINSERTI64X4 } else { p::VINSERTI128 }.at(result?.bytes()).with(1))
        }
        Op::Vector(VectorOp::Splat) => {
            let by_size = [p::VPBROADCASTB, p::VPBROADCASTW, p::VPBROADCASTD, p::VPBROADCASTQ];
            Plan::Splat(by_size[usize::from(result?.element.size_shift())].at(result?.bytes()))
        }
        Op::Vector(VectorOp::LaneNumbers) => Plan::LaneNumbers,
        Op::Vector(VectorOp::LaneBits(cond)) => Plan::LaneBits(comparison(cond, first?, has_avx512)?),
        Op::Vector(VectorOp::Reduce(op)) => Plan::Reduce(binary(op, first?.element).filter(|_| inst.ty.is_integer())?),
        Op::Vector(VectorOp::Truncate) if is_wide(result?) => {
            Plan::Unary(is_wide(first?).then_some(p::VCVTTPD2QQ)?.at(first?.bytes()))
        }
        Op::Vector(VectorOp::Truncate) => {
            Plan::Unary(if is_wide(first?) { p::VCVTTPD2DQ } else { p::VCVTTPS2DQ }.at(first?.bytes()))
        }
        Op::Vector(VectorOp::End) => Plan::End,
        _ => return None,
    };
    let needs_avx512 = match plan {
        Plan::Unary(form) | Plan::Binary(form) | Plan::Store(form) => form.needs_avx512(),
        Plan::Shift(shift, _) => shift.by_immediate.needs_avx512(),
        Plan::Reduce(packed) => packed.needs_avx512(),
        _ => false,
    };
    let widths = if has_avx512 { 16..=64 } else { 16..=32 };
    let fits = types.iter().chain([&inst.ty]).filter_map(|ty| ty.lanes()).all(|lanes| widths.contains(&lanes.bytes()));
    (fits && (has_avx512 || !needs_avx512)).then_some(plan)
}
