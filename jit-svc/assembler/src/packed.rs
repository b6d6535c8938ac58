//! Instructions on whole vectors of 16, 32 or 64 bytes, encoded with VEX where that suffices and else with EVEX.

use crate::encoding::{Map, Opcode, Prefix, ZEROING};
use crate::{Assembler, Reg, Rm};

/// The forms that an instruction has, and the W bit of each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Packed {
    opcode: Opcode,
    vex: Option<bool>,
    evex: Option<bool>,
}

impl Packed {
    pub fn needs_avx512(self) -> bool {
        self.vex.is_none()
    }
}

macro_rules! packed {
    (@w -) => { None };
    (@w $w:literal) => { Some($w == 1) };
    ($($name:ident $prefix:ident $map:ident $byte:literal $vex:tt $evex:tt;)*) => {$(
        pub const $name: Packed = Packed {
            opcode: Opcode::new(Prefix::$prefix, Map::$map, $byte),
            vex: packed!(@w $vex),
            evex: packed!(@w $evex),
        };
    )*};
}

packed! {
    // name      prefix map opcode  W of VEX, of EVEX
    VMOVUPS       None X0f   0x10  0 0;
    VMOVUPS_STORE None X0f   0x11  0 0;
    VMOVUPD       X66  X0f   0x10  0 1;
    VMOVUPD_STORE X66  X0f   0x11  0 1;
    VMOVDQU8      Xf2  X0f   0x6f  - 0;
    VMOVDQU8_STORE Xf2 X0f   0x7f  - 0;
    VMOVDQU16     Xf2  X0f   0x6f  - 1;
    VMOVDQU16_STORE Xf2 X0f  0x7f  - 1;
    VPMASKMOVD    X66  X0f38 0x8c  0 -;
    VPMASKMOVQ    X66  X0f38 0x8c  1 -;
    VPMASKMOVD_STORE X66 X0f38 0x8e 0 -;
    VPMASKMOVQ_STORE X66 X0f38 0x8e 1 -;
    VPBROADCASTB  X66  X0f38 0x78  0 0;
    VPBROADCASTW  X66  X0f38 0x79  0 0;
    VPBROADCASTD  X66  X0f38 0x58  0 0;
    VPBROADCASTQ  X66  X0f38 0x59  0 1;
    VPBROADCASTB_GENERAL X66 X0f38 0x7a - 0;
    VPBROADCASTW_GENERAL X66 X0f38 0x7b - 0;
    VPBROADCASTD_GENERAL X66 X0f38 0x7c - 0;
    VPBROADCASTQ_GENERAL X66 X0f38 0x7c - 1;
    VPMOVSXBD     X66  X0f38 0x21  0 0;
    VPMOVSXWD     X66  X0f38 0x23  0 0;
    VPMOVSXDQ     X66  X0f38 0x25  0 0;
    VPMOVZXBW     X66  X0f38 0x30  0 0;
    VPMOVZXBD     X66  X0f38 0x31  0 0;
    VPMOVZXWD     X66  X0f38 0x33  0 0;
    VPMOVZXDQ     X66  X0f38 0x35  0 0;
    VPMOVWB_STORE Xf3  X0f38 0x30  - 0;
    VPMOVDB_STORE Xf3  X0f38 0x31  - 0;
    VPMOVDW_STORE Xf3  X0f38 0x33  - 0;
    VPMOVQD_STORE Xf3  X0f38 0x35  - 0;
    VPADDB        X66  X0f   0xfc  0 0;
    VPADDW        X66  X0f   0xfd  0 0;
    VPSUBB        X66  X0f   0xf8  0 0;
    VPSUBW        X66  X0f   0xf9  0 0;
    VPMULLW       X66  X0f   0xd5  0 0;
    VPOPCNTD      X66  X0f38 0x55  - 0;
    VPOPCNTQ      X66  X0f38 0x55  - 1;
    VPADDD        X66  X0f   0xfe  0 0;
    VPADDQ        X66  X0f   0xd4  0 1;
    VPSUBD        X66  X0f   0xfa  0 0;
    VPSUBQ        X66  X0f   0xfb  0 1;
    VPMULLD       X66  X0f38 0x40  0 0;
    VPMULLQ       X66  X0f38 0x40  - 1;
    VPMINSD       X66  X0f38 0x39  0 0;
    VPMINSQ       X66  X0f38 0x39  - 1;
    VPMAXSD       X66  X0f38 0x3d  0 0;
    VPMAXSQ       X66  X0f38 0x3d  - 1;
    VPABSD        X66  X0f38 0x1e  0 0;
    VPABSQ        X66  X0f38 0x1f  - 1;
    VPAND         X66  X0f   0xdb  0 0;
    VPOR          X66  X0f   0xeb  0 0;
    VPXOR         X66  X0f   0xef  0 0;
    VPSLLD        X66  X0f   0xf2  0 0;
    VPSLLQ        X66  X0f   0xf3  0 1;
    VPSRLD        X66  X0f   0xd2  0 0;
    VPSRLQ        X66  X0f   0xd3  0 1;
    VPSRAD        X66  X0f   0xe2  0 0;
    VPSRAQ        X66  X0f   0xe2  - 1;
    VPSLLVD       X66  X0f38 0x47  0 0;
    VPSLLVQ       X66  X0f38 0x47  1 1;
    VPSRLVD       X66  X0f38 0x45  0 0;
    VPSRLVQ       X66  X0f38 0x45  1 1;
    VPSRAVD       X66  X0f38 0x46  0 0;
    VPSRAVQ       X66  X0f38 0x46  - 1;
    // Shifts by an immediate: the register field chooses the operation.
    SHIFT_D       X66  X0f   0x72  0 0;
    SHIFT_Q       X66  X0f   0x73  0 1;
    SHIFT_Q_EVEX  X66  X0f   0x72  - 1;
    VADDPS        None X0f   0x58  0 0;
    VADDPD        X66  X0f   0x58  0 1;
    VSUBPS        None X0f   0x5c  0 0;
    VSUBPD        X66  X0f   0x5c  0 1;
    VMULPS        None X0f   0x59  0 0;
    VMULPD        X66  X0f   0x59  0 1;
    VDIVPS        None X0f   0x5e  0 0;
    VDIVPD        X66  X0f   0x5e  0 1;
    VMINPS        None X0f   0x5d  0 0;
    VMINPD        X66  X0f   0x5d  0 1;
    VMAXPS        None X0f   0x5f  0 0;
    VMAXPD        X66  X0f   0x5f  0 1;
    VSQRTPS       None X0f   0x51  0 0;
    VSQRTPD       X66  X0f   0x51  0 1;
    VROUNDPS      X66  X0f3a 0x08  0 0;
    VROUNDPD      X66  X0f3a 0x09  0 1;
    VFMADD231PS   X66  X0f38 0xb8  0 0;
    VFMADD231PD   X66  X0f38 0xb8  1 1;
    VCVTDQ2PS     None X0f   0x5b  0 0;
    VCVTDQ2PD     Xf3  X0f   0xe6  0 0;
    VCVTQQ2PS     None X0f   0x5b  - 1;
    VCVTQQ2PD     Xf3  X0f   0xe6  - 1;
    VCVTPS2PD     None X0f   0x5a  0 0;
    VCVTPD2PS     X66  X0f   0x5a  0 1;
    VCVTTPS2DQ    Xf3  X0f   0x5b  0 0;
    VCVTTPD2DQ    X66  X0f   0xe6  0 1;
    VCVTTPD2QQ    X66  X0f   0x7a  - 1;
    VPSHUFB       X66  X0f38 0x00  0 0;
    VPSHUFD       X66  X0f   0x70  0 0;
    VPERMQ        X66  X0f3a 0x00  1 1;
    VEXTRACTI128  X66  X0f3a 0x39  0 0;
    VEXTRACTI64X4 X66  X0f3a 0x3b  - 1;
    VINSERTI128   X66  X0f3a 0x38  0 -;
    VINSERTI64X4  X66  X0f3a 0x3a  - 1;
    VPINSRD       X66  X0f3a 0x22  0 -;
    VPINSRQ       X66  X0f3a 0x22  1 -;
    VPEXTRD       X66  X0f3a 0x16  0 -;
    VPEXTRQ       X66  X0f3a 0x16  1 -;
    VINSERTPS     X66  X0f3a 0x21  0 -;
    // With a register for its last operand, it is `vmovlhps`.
    VMOVHPS       None X0f   0x16  0 -;
    // Comparisons into a vector, and what uses those.
    VPCMPEQD      X66  X0f   0x76  0 -;
    VPCMPEQQ      X66  X0f38 0x29  0 -;
    VPCMPGTD      X66  X0f   0x66  0 -;
    VPCMPGTQ      X66  X0f38 0x37  0 -;
    VCMPPS        None X0f   0xc2  0 -;
    VCMPPD        X66  X0f   0xc2  0 -;
    VPBLENDVB     X66  X0f3a 0x4c  0 -;
    VMOVMSKPS     None X0f   0x50  0 -;
    VMOVMSKPD     X66  X0f   0x50  0 -;
    // Comparisons into a mask register, and what uses those.
    VPCMPB_MASK   X66  X0f3a 0x3f  - 0;
    VPCMPW_MASK   X66  X0f3a 0x3f  - 1;
    VPCMPD_MASK   X66  X0f3a 0x1f  - 0;
    VPCMPQ_MASK   X66  X0f3a 0x1f  - 1;
    VPCMPUD_MASK  X66  X0f3a 0x1e  - 0;
    VPCMPUQ_MASK  X66  X0f3a 0x1e  - 1;
    VCMPPS_MASK   None X0f   0xc2  - 0;
    VCMPPD_MASK   X66  X0f   0xc2  - 1;
    VPMOVB2M      Xf3  X0f38 0x29  - 0;
    VPTESTMW      X66  X0f38 0x26  - 1;
    VPTESTMD      X66  X0f38 0x27  - 0;
    VPTESTMQ      X66  X0f38 0x27  - 1;
    VPBLENDMD     X66  X0f38 0x64  - 0;
    VPBLENDMQ     X66  X0f38 0x64  - 1;
    KMOVW_TO_GENERAL None X0f 0x93 0 -;
    KMOVQ_TO_GENERAL Xf2 X0f 0x93  1 -;
    KMOVQ_FROM_GENERAL Xf2 X0f 0x92 1 -;
}

/// An instruction at a vector length.
#[derive(Clone, Copy, Debug)]
pub struct Form {
    op: Packed,
    bytes: u32,
    mask: u8,
    immediate: Option<u8>,
}

impl Packed {
    /// `bytes` is the length of the widest operand.
    pub fn at(self, bytes: u32) -> Form {
        Form { op: self, bytes, mask: 0, immediate: None }
    }
}

impl Form {
    pub fn with(self, immediate: u8) -> Form {
        Form { immediate: Some(immediate), ..self }
    }

    pub fn masked(self, mask: u8) -> Form {
        Form { mask, ..self }
    }

    /// As `masked`, and the other lanes of the result are zero.
    pub fn zeroing(self, mask: u8) -> Form {
        self.masked(mask | ZEROING)
    }

    pub fn needs_avx512(self) -> bool {
        self.op.needs_avx512() || self.bytes == 64 || self.mask != 0
    }
}

impl Assembler {
    /// `reg` is the source of a store.
    pub fn packed2(&mut self, form: Form, reg: Reg, rm: impl Into<Rm>) {
        self.packed3(form, reg, 0, rm);
    }

    pub fn packed3(&mut self, form: Form, to: Reg, left: Reg, right: impl Into<Rm>) {
        let Form { op, bytes, mask, immediate } = form;
        let trailing = u8::from(immediate.is_some());
        if form.needs_avx512() {
            let opcode = op.opcode.wide(op.evex.expect("the instruction has an EVEX form"));
            self.evex(opcode, [(bytes / 32) as u8, mask], to, left, right.into(), trailing);
        } else {
            self.vex(op.opcode.wide(op.vex == Some(true)), bytes == 32, to, left, right.into(), trailing);
        }
        self.bytes.extend(immediate);
    }

    /// `vzeroupper`
    pub fn clear_upper_halves(&mut self) {
        self.data(&[0xc5, 0xf8, 0x77]);
    }
}
