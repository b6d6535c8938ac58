//! Java values as the System V calling convention carries them, and the call of a C function of any signature.

use std::arch::naked_asm;

use craton_layout::BasicType;
use craton_native::{FromC, IntoC, JniObject};
use craton_runtime::{Handle, JavaResult, Thread, Value};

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

/// The registers that carry arguments and results.
#[derive(Default)]
#[repr(C)]
pub struct Registers {
    /// By hardware number, from `rax` to `r9`.
    pub general: [u64; 10],
    /// The low halves of `xmm0` to `xmm7`.
    pub vector: [u64; 8],
}

impl Registers {
    /// Calls `function`, and stores the registers in which it may return a result.
    ///
    /// # Safety
    /// It is a C function that takes these arguments.
    #[inline]
    pub unsafe fn call(&mut self, function: usize, stack: &[u64]) {
        // SAFETY: by the caller's promise.
        unsafe { trampoline(function, self, stack.as_ptr(), stack.len()) }
    }
}

/// The arguments of a C call, sorted into registers and stack words.
pub struct CCall {
    registers: Registers,
    general_count: usize,
    float_count: usize,
    stack: Vec<u64>,
}

impl CCall {
    #[inline(always)]
    pub fn new() -> CCall {
        let registers = Registers { general: [0; 10], vector: [0; 8] };
        CCall { registers, general_count: 0, float_count: 0, stack: Vec::new() }
    }

    #[inline(always)]
    pub fn push(&mut self, is_float: bool, bits: u64) {
        /// `rdi`, `rsi`, `rdx`, `rcx`, `r8` and `r9`.
        const ORDER: [usize; 6] = [7, 6, 2, 1, 8, 9];
        let register = if is_float {
            self.float_count += 1;
            self.registers.vector.get_mut(self.float_count - 1)
        } else {
            self.general_count += 1;
            ORDER.get(self.general_count - 1).map(|&number| &mut self.registers.general[number])
        };
        match register {
            Some(register) => *register = bits,
            None => self.stack.push(bits),
        }
    }

    /// # Safety
    /// `function` is a C function that takes these arguments.
    #[inline]
    pub unsafe fn call(&mut self, function: usize) -> Scalar {
        // SAFETY: by the caller's promise.
        unsafe { self.registers.call(function, &self.stack) };
        Scalar { general: self.registers.general[0], float: f64::from_bits(self.registers.vector[0]) }
    }
}

#[unsafe(naked)]
unsafe extern "C" fn trampoline(function: usize, registers: &mut Registers, stack: *const u64, stack_words: usize) {
    naked_asm!(
        "push rbp",
        "mov rbp, rsp",
        "push rsi",
        // An even number of words would leave the stack misaligned.
        "test cl, 1",
        "jnz 2f",
        "push rax",
        "2:",
        "sub rcx, 1",
        "jb 3f",
        "push [rdx + 8 * rcx]",
        "jmp 2b",
        "3:",
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7",
        "movq xmm\\n, [rsi + {vector} + 8 * \\n]",
        ".endr",
        "mov r11, rdi",
        "mov rax, [rsi]",
        "mov rcx, [rsi + 8 * 1]",
        "mov rdx, [rsi + 8 * 2]",
        "mov rdi, [rsi + 8 * 7]",
        "mov r8, [rsi + 8 * 8]",
        "mov r9, [rsi + 8 * 9]",
        "mov rsi, [rsi + 8 * 6]",
        "call r11",
        "mov rsi, [rbp - 8]",
        "mov [rsi], rax",
        "mov [rsi + 8 * 2], rdx",
        "movq [rsi + {vector}], xmm0",
        "movq [rsi + {vector} + 8], xmm1",
        "leave",
        "ret",
        vector = const std::mem::offset_of!(Registers, vector),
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
        let mut call = CCall::new();
        (1..=9).for_each(|digit| call.push(false, digit));
        call.push(true, 0.5f64.to_bits());
        // SAFETY: `digits` takes nine integers and a `double`.
        assert_eq!(unsafe { call.call(digits as *const () as usize) }.float, 123_456_789.5);
    }
}
