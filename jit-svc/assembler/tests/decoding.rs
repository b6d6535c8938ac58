//! Decodes what the assembler encodes with an independent decoder.

use craton_assembler::packed;
use craton_assembler::vector::{self, Scalar};
use craton_assembler::{Alu, Assembler, BitCount, Cc, Imm, Mem, Reg, Rm, Shift, Size, Symbol, Unary, disassemble};
use iced_x86::{Decoder, DecoderOptions, Instruction, Mnemonic, OpKind, Register};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

/// What an operand should decode to.
#[derive(Clone, Copy, Debug)]
enum Expect {
    General(Size, Rm),
    Vector(Rm),
    Immediate(i32),
}
use Expect::{General, Immediate, Vector};

fn general(size: Size, number: Reg) -> Register {
    match size {
        Size::Byte if number >= 4 => Register::SPL + u32::from(number - 4),
        _ => [Register::AL, Register::AX, Register::EAX, Register::RAX][size as usize] + u32::from(number),
    }
}

/// The factor of each register in an address, which is the same for equivalent encodings.
fn factors(base: Option<Reg>, index: Option<Reg>, scale: u32) -> [u32; 16] {
    std::array::from_fn(|at| u32::from(base == Some(at as Reg)) + scale * u32::from(index == Some(at as Reg)))
}

fn check_operand(decoded: &Instruction, at: u32, expected: Expect) {
    match expected {
        General(size, Rm::Reg(number)) => assert_eq!(decoded.op_register(at), general(size, number)),
        Vector(Rm::Reg(number)) => assert_eq!(decoded.op_register(at), Register::XMM0 + u32::from(number)),
        General(_, Rm::Mem(memory)) | Vector(Rm::Mem(memory)) => {
            assert_eq!(decoded.op_kind(at), OpKind::Memory);
            let number = |register: Register| {
                (register != Register::None).then(|| (register as u32 - Register::RAX as u32) as Reg)
            };
            let found =
                factors(number(decoded.memory_base()), number(decoded.memory_index()), decoded.memory_index_scale());
            assert_eq!(found, factors(memory.base, memory.index, 1 << memory.shift));
            assert_eq!(decoded.memory_displacement64() as i64, i64::from(memory.displacement.value));
        }
        Immediate(value) => assert_eq!(decoded.immediate(at) as i32, value),
        _ => unreachable!("no test has a label as an operand here"),
    }
}

#[track_caller]
fn check(avx: bool, emit: impl FnOnce(&mut Assembler), mnemonic: Mnemonic, operands: &[Expect]) {
    let mut assembler = Assembler::new(avx);
    emit(&mut assembler);
    let code = assembler.finish().code;
    let decoded = Decoder::new(64, &code, DecoderOptions::NONE).decode();
    let found = (decoded.mnemonic(), decoded.len(), decoded.op_count() as usize);
    assert_eq!(found, (mnemonic, code.len(), operands.len()), "{:?}", disassemble(&code));
    operands.iter().zip(0..).for_each(|(&expected, at)| check_operand(&decoded, at, expected));
}

fn number() -> impl Strategy<Value = i32> {
    prop_oneof![Just(0), -130..130, any::<i32>()]
}

fn memory() -> impl Strategy<Value = Mem> {
    let index = proptest::option::of((0..16u8).prop_filter("rsp is no index", |&index| index != 4));
    (proptest::option::of(0..16u8), index, 0..4u8, number()).prop_map(|(base, index, shift, value)| Mem {
        base,
        index,
        shift,
        displacement: value.into(),
    })
}

fn operand() -> impl Strategy<Value = Rm> {
    prop_oneof![(0..16u8).prop_map(Rm::Reg), memory().prop_map(Rm::Mem)]
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2000, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn instructions_of_every_size(
        size in select(&[Size::Byte, Size::Word, Size::Dword, Size::Qword][..]),
        reg in 0..16u8, rm in operand(), place in memory(), value in number(),
    ) {
        let (r, m) = (General(size, reg.into()), General(size, rm));
        for (op, name) in [(Alu::Add, Mnemonic::Add), (Alu::Xor, Mnemonic::Xor), (Alu::Cmp, Mnemonic::Cmp)] {
            check(false, |a| a.alu(op, size, reg, rm), name, &[r, m]);
            check(false, |a| a.alu_into(op, size, rm, reg), name, &[m, r]);
            let value = if size < Size::Dword { value & 0x7f } else { value };
            check(false, |a| a.alu_imm(op, size, rm, value), name, &[m, Immediate(value)]);
            check(false, |a| a.store_imm(size, rm, value), Mnemonic::Mov, &[m, Immediate(value)]);
            check(false, |a| a.test_imm(size, rm, value), Mnemonic::Test, &[m, Immediate(value)]);
        }
        check(false, |a| a.mov(size, reg, rm), Mnemonic::Mov, &[r, m]);
        check(false, |a| a.store(size, rm, reg), Mnemonic::Mov, &[m, r]);
        check(false, |a| a.test(size, rm, reg), Mnemonic::Test, &[m, r]);
        check(false, |a| a.unary(Unary::Divide, size, rm), Mnemonic::Idiv, &[m]);
        check(false, |a| a.shift_imm(Shift::Arithmetic, size, rm, value as u8 & 31), Mnemonic::Sar, &[m, Immediate(value & 31)]);
        let p = General(size, place.into());
        check(false, |a| a.exchange_add(size, place, reg), Mnemonic::Xadd, &[p, r]);
        check(false, |a| a.compare_exchange(size, place, reg), Mnemonic::Cmpxchg, &[p, r]);
    }

    #[test]
    fn word_sized_instructions(
        size in select(&[Size::Dword, Size::Qword][..]), reg in 0..16u8, other in 0..16u8, rm in operand(), value in number(),
    ) {
        let (r, o, m) = (General(size, reg.into()), General(size, other.into()), General(size, rm));
        let dword = General(Size::Dword, reg.into());
        check(false, |a| a.multiply(size, reg, rm), Mnemonic::Imul, &[r, m]);
        check(false, |a| a.multiply_imm(size, reg, rm, value), Mnemonic::Imul, &[r, m, Immediate(value)]);
        check(false, |a| a.mov_if(Cc::Less, size, reg, rm), Mnemonic::Cmovl, &[r, m]);
        check(false, |a| a.shift_by(Shift::Logical, size, reg, rm, other), Mnemonic::Shrx, &[r, m, o]);
        check(false, |a| a.rotate_right(size, reg, rm, 9), Mnemonic::Rorx, &[r, m, Immediate(9)]);
        check(false, |a| a.and_not(size, reg, other, rm), Mnemonic::Andn, &[r, o, m]);
        check(false, |a| a.move_bits(true, size, reg, other, rm), Mnemonic::Pdep, &[r, o, m]);
        check(false, |a| a.move_bits(false, size, reg, other, rm), Mnemonic::Pext, &[r, o, m]);
        check(false, |a| a.count_bits(BitCount::LeadingZeros, size, reg, rm), Mnemonic::Lzcnt, &[r, m]);
        check(false, |a| a.swap_bytes(size, reg), Mnemonic::Bswap, &[r]);
        check(false, |a| a.set_if(Cc::Above, reg), Mnemonic::Seta, &[General(Size::Byte, reg.into())]);
        check(false, |a| a.mov_imm32(reg, value), Mnemonic::Mov, &[dword, Immediate(value)]);
        check(false, |a| a.push(rm), Mnemonic::Push, &[General(Size::Qword, rm)]);
        check(false, |a| a.call(rm), Mnemonic::Call, &[General(Size::Qword, rm)]);
        for from in [Size::Byte, Size::Word] {
            check(false, |a| a.zero_extend(from, reg, rm), Mnemonic::Movzx, &[dword, General(from, rm)]);
            check(false, |a| a.sign_extend(size, from, reg, rm), Mnemonic::Movsx, &[r, General(from, rm)]);
        }
    }

    #[test]
    fn vector_instructions(to in 0..16u8, left in 0..16u8, rm in operand()) {
        let (t, l, m) = (Vector(to.into()), Vector(left.into()), Vector(rm));
        check(true, |a| a.vector3(Scalar::Add.of(true), to, left, rm), Mnemonic::Vaddsd, &[t, l, m]);
        check(false, |a| a.vector3(Scalar::Divide.of(false), to, to, rm), Mnemonic::Divss, &[t, m]);
        check(true, |a| a.vector3(vector::VFMADD231.wide(true), to, left, rm), Mnemonic::Vfmadd231sd, &[t, l, m]);
        check(true, |a| a.vector3_imm(vector::ROUNDSD, to, left, rm, 9), Mnemonic::Vroundsd, &[t, l, m, Immediate(9)]);
        for (avx, name) in [(true, Mnemonic::Vmovq), (false, Mnemonic::Movq)] {
            check(avx, |a| a.vector2(vector::MOVD.wide(true), to, left), name, &[t, General(Size::Qword, left.into())]);
        }
    }

    #[test]
    fn masked_instructions_name_all_32_registers(registers in [0..32u8, 0..32u8, 0..32u8], mask in 1..8u8, zeroes: bool) {
        let (form, mut assembler) = (packed::VPADDW.at(64), Assembler::new(true));
        assembler.packed3(if zeroes { form.zeroing(mask) } else { form.masked(mask) }, registers[0], registers[1], registers[2]);
        let decoded = Decoder::new(64, &assembler.finish().code, DecoderOptions::NONE).decode();
        assert_eq!([0, 1, 2].map(|at| decoded.op_register(at)), registers.map(|number| Register::ZMM0 + u32::from(number)));
        let found = (decoded.mnemonic(), decoded.op_mask(), decoded.zeroing_masking());
        assert_eq!(found, (Mnemonic::Vpaddw, Register::K0 + u32::from(mask), zeroes));
    }

    #[test]
    fn jumps_reach_their_labels(steps in prop::collection::vec((0..40usize, any::<prop::sample::Index>(), 0..4u8), 1..60)) {
        let mut assembler = Assembler::new(false);
        let labels: Vec<_> = steps.iter().map(|_| assembler.label()).collect();
        for (&(filler, target, kind), &label) in steps.iter().zip(&labels) {
            assembler.bind(label);
            match kind {
                0 => assembler.jump(*target.get(&labels)),
                1 => assembler.call_label(*target.get(&labels)),
                _ => assembler.jump_if(Cc::Less, *target.get(&labels)),
            }
            match kind {
                2 => assembler.fit_lines(*target.get(&labels), 63),
                3 => assembler.align(32, 20),
                _ => {}
            }
            (0..filler).for_each(|_| assembler.ret());
        }
        let done = assembler.finish();
        let jumps = Decoder::new(64, &done.code, DecoderOptions::NONE).into_iter().filter(|found| found.op0_kind() == OpKind::NearBranch64);
        let found: Vec<_> = jumps.map(|jump| (jump.ip32(), jump.near_branch64() as u32)).collect();
        let expected = steps.iter().zip(&labels).map(|(step, &label)| (done.offset(label), done.offset(*step.1.get(&labels))));
        assert_eq!(found, expected.collect::<Vec<_>>());
    }
}

#[test]
fn symbols_and_data_get_whole_fields() {
    let mut assembler = Assembler::new(true);
    let (data, symbol) = (assembler.label(), Symbol::new(7));
    assembler.alu_imm(
        Alu::Cmp,
        Size::Dword,
        Mem { displacement: Imm { value: 8, symbol: Some(symbol) }, ..Mem::at(1, 0) },
        symbol,
    );
    assembler.alu_imm(Alu::Cmp, Size::Dword, Rm::Data(data), 1);
    assembler.bind(data);
    let done = assembler.finish();
    assert_eq!(done.relocations, [(2, symbol), (6, symbol)]);
    let text: Vec<_> = disassemble(&done.code).into_iter().map(|line| line.1).collect();
    assert_eq!(text, ["cmp dword ptr [rcx+8], 0", "cmp dword ptr [0x11], 1"]);
}
