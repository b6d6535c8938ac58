//! The `jio_*` family of `printf` functions, which the JDK's libraries take from the VM.

use std::ffi::{c_char, c_int};

use crate::variadic::{VaList, variadic};

unsafe extern "C" {
    fn vsnprintf(buffer: *mut c_char, size: usize, format: *const c_char, arguments: *mut VaList) -> c_int;
    fn vfprintf(file: *mut libc::FILE, format: *const c_char, arguments: *mut VaList) -> c_int;
}

/// Unlike `vsnprintf`, it gives -1 if the text does not fit.
#[unsafe(no_mangle)]
unsafe extern "C" fn jio_vsnprintf(
    buffer: *mut c_char,
    size: isize,
    format: *const c_char,
    arguments: *mut VaList,
) -> c_int {
    if size <= 0 {
        return -1;
    }
    // SAFETY: the caller's contract is that of `vsnprintf`.
    let length = unsafe { vsnprintf(buffer, size as usize, format, arguments) };
    if length as isize >= size { -1 } else { length }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn jio_vfprintf(file: *mut libc::FILE, format: *const c_char, arguments: *mut VaList) -> c_int {
    // SAFETY: the caller's contract is that of `vfprintf`.
    unsafe { vfprintf(file, format, arguments) }
}

variadic!(#[unsafe(no_mangle)] fn jio_snprintf(3, ...) => jio_vsnprintf("rcx"));
variadic!(#[unsafe(no_mangle)] fn jio_fprintf(2, ...) => jio_vfprintf("rdx"));

#[cfg(test)]
mod tests {
    use std::ffi::CStr;

    use super::*;

    #[test]
    fn variadic_arguments_arrive_from_registers_and_the_stack() {
        type Snprintf = unsafe extern "C" fn(*mut u8, usize, *const c_char, ...) -> c_int;
        let mut buffer = [0; 32];
        // SAFETY: this is the function's C type, and the arguments match the formats.
        unsafe {
            let print = std::mem::transmute::<unsafe extern "C" fn(), Snprintf>(jio_snprintf);
            assert_eq!(print(buffer.as_mut_ptr(), 4, c"%d".as_ptr(), 1234), -1);
            print(buffer.as_mut_ptr(), 32, c"%d %d %.1f %d %d %s".as_ptr(), 1, 2, 2.5, 3, 4, c"five".as_ptr());
        }
        assert_eq!(CStr::from_bytes_until_nul(&buffer), Ok(c"1 2 2.5 3 4 five"));
    }
}
