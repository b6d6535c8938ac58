//! Java values as the System V calling convention carries them, and the call of a C function of any signature.

use std::arch::naked_asm;

use craton_layout::BasicType;
use craton_native::{FromC, IntoC, JniObject};
use craton_runtime::{Handle, JavaResult, Thread, Value};
use smallvec::SmallVec;

/// `rax` and `xmm0`, so a function that returns this can stand for one of any scalar result type. As a parameter, it
/// is likewise the next general register and the next vector register.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Scalar {
    general: u64,
    float: f64,
}

impl Scalar {
    /// # Safety
    /// The register for `basic_type` holds a value of that type.
    #[inline]
    pub unsafe fn value(self, thread: &'static Thread, basic_type: BasicType) -> JavaResult<Value> {
        let bits = if is_float(basic_type) { self.float.to_bits() } else { self.general };
        // SAFETY: by the caller's promise.
        unsafe { value_of_bits(thread, basic_type, bits) }
    }
}

#[inline]
pub fn is_float(basic_type: BasicType) -> bool {
    matches!(basic_type, BasicType::Float | BasicType::Double)
}

/// C leaves the bits above a narrow value undefined.
///
/// # Safety
/// If `basic_type` is `Reference`, `bits` is a live JNI reference or null.
#[inline]
pub unsafe fn value_of_bits(thread: &'static Thread, basic_type: BasicType, bits: u64) -> JavaResult<Value> {
    Ok(match basic_type {
        BasicType::Void => Value::Void,
        BasicType::Boolean => (bits as u8 != 0).into(),
        BasicType::Byte => Value::Int((bits as i8).into()),
        BasicType::Short => Value::Int((bits as i16).into()),
        BasicType::Char => Value::Int((bits as u16).into()),
        BasicType::Int => Value::Int(bits as i32),
        BasicType::Long => Value::Long(bits as i64),
        BasicType::Float => Value::Float(f32::from_bits(bits as u32)),
        BasicType::Double => Value::Double(f64::from_bits(bits)),
        // SAFETY: by the caller's promise.
        BasicType::Reference => Value::Ref(unsafe { <Option<Handle>>::from_c(thread, bits as JniObject) }?),
    })
}

/// The result of a JNI function that comes in one version for each type.
pub struct AnyValue(pub Value);

impl IntoC for AnyValue {
    type C = Scalar;
    const FAILED: Scalar = Scalar { general: 0, float: 0.0 };

    #[inline]
    fn into_c(self, thread: &'static Thread, mark: usize) -> Scalar {
        let bits = match self.0 {
            Value::Ref(object) => object.into_c(thread, mark) as u64,
            Value::Int(value) => i64::from(value).into_c(thread, mark) as u64,
            other => other.bits().into_c(thread, mark),
        };
        Scalar { general: bits, float: f64::from_bits(bits) }
    }
}

impl FromC for Scalar {
    type C = Scalar;

    unsafe fn from_c(_: &'static Thread, value: Scalar) -> JavaResult<Scalar> {
        Ok(value)
    }
}

/// The arguments of a C call, sorted into registers and stack words.
#[derive(Default)]
pub struct CCall {
    general: [u64; 6],
    floats: [u64; 8],
    general_count: usize,
    float_count: usize,
    stack: SmallVec<[u64; 8]>,
}

impl CCall {
    #[inline]
    pub fn push(&mut self, is_float: bool, bits: u64) {
        let (registers, count) = match is_float {
            true => (&mut self.floats[..], &mut self.float_count),
            false => (&mut self.general[..], &mut self.general_count),
        };
        match registers.get_mut(*count) {
            Some(register) => *register = bits,
            None => self.stack.push(bits),
        }
        *count += 1;
    }

    /// # Safety
    /// `function` is a C function that takes these arguments.
    #[inline]
    pub unsafe fn call(&self, function: usize) -> Scalar {
        // SAFETY: by the caller's promise.
        unsafe { trampoline(function, &self.general, &self.floats, self.stack.as_ptr(), self.stack.len()) }
    }
}

#[unsafe(naked)]
unsafe extern "C" fn trampoline(
    function: usize,
    general: &[u64; 6],
    floats: &[u64; 8],
    stack: *const u64,
    stack_words: usize,
) -> Scalar {
    naked_asm!(
        "push rbp",
        "mov rbp, rsp",
        // An odd number of words would leave the stack misaligned.
        "test r8b, 1",
        "jz 2f",
        "push rax",
        "2:",
        "sub r8, 1",
        "jb 3f",
        "push [rcx + 8 * r8]",
        "jmp 2b",
        "3:",
        "movq xmm0, [rdx]",
        "movq xmm1, [rdx + 8]",
        "movq xmm2, [rdx + 16]",
        "movq xmm3, [rdx + 24]",
        "movq xmm4, [rdx + 32]",
        "movq xmm5, [rdx + 40]",
        "movq xmm6, [rdx + 48]",
        "movq xmm7, [rdx + 56]",
        "mov r11, rdi",
        "mov rdi, [rsi]",
        "mov rdx, [rsi + 16]",
        "mov rcx, [rsi + 24]",
        "mov r8, [rsi + 32]",
        "mov r9, [rsi + 40]",
        "mov rsi, [rsi + 8]",
        "call r11",
        "leave",
        "ret",
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arguments_beyond_the_registers_go_on_the_stack_in_order() {
        extern "C" fn digits(a: u64, b: u64, x: f64, c: u64, d: u64, e: u64, f: u64, g: u64, h: u64, i: u64) -> f64 {
            [a, b, c, d, e, f, g, h, i].iter().fold(0, |number, digit| number * 10 + digit) as f64 + x
        }
        let mut call = CCall::default();
        (1..=9).for_each(|digit| call.push(false, digit));
        call.push(true, 0.5f64.to_bits());
        // SAFETY: `digits` takes nine integers and a `double`.
        assert_eq!(unsafe { call.call(digits as *const () as usize) }.float, 123_456_789.5);
    }
}
