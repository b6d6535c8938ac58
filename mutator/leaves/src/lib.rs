//! The Rust functions that generated code calls without leaving Java.
//!
//! Invariant: a leaf never reaches a safepoint, throws or looks at the stack, so raw references stay valid in it.

mod aes;
mod aes_modes;
mod array_hash;
mod base64;
mod big_numbers;
mod chacha;
mod checksums;
mod clock;
mod copy;
mod crc;
mod cube_root;
mod ghash;
mod hash;
mod math;
mod operands;
mod poly1305;
mod search;
mod sine;
mod sort;
mod strings;
mod tanh;
mod wide;

use craton_abi::calls::Leaf;
use craton_abi::thread::ThreadBlock;
use craton_layout::{Class, Ptr};

pub use clock::{current_time_millis, nano_time, nanos_since};
pub use copy::{array_copy, copy_bytes};
pub use hash::identity_hash;

/// The function behind `leaf`; `None` for the one that the runtime supplies.
pub fn address(leaf: Leaf) -> Option<usize> {
    let function = match leaf {
        Leaf::RuntimeEntry => return None,
        Leaf::FlushLog => flush_log as *const (),
        Leaf::ReadWeakly => read_weakly as _,
        Leaf::CopyBytes => copy_bytes as _,
        Leaf::CopyReferences => copy::copy_references as _,
        Leaf::ArrayCopy => array_copy as _,
        Leaf::IdentityHash => identity_hash as _,
        Leaf::MayBeSubclass => may_be_subclass as _,
        Leaf::FloatRemainder => math::float_remainder as _,
        Leaf::DoubleRemainder => math::double_remainder as _,
        Leaf::NanoTime => nano_time as _,
        Leaf::CurrentTimeMillis => current_time_millis as _,
        Leaf::NanosSince => nanos_since as _,
        Leaf::Sin => sine::sin as _,
        Leaf::Cos => sine::cos as _,
        Leaf::Tan => math::tan as _,
        Leaf::Exp => math::exp as _,
        Leaf::Log => math::log as _,
        Leaf::Log10 => math::log10 as _,
        Leaf::Pow => math::pow as _,
        Leaf::Cbrt => cube_root::cbrt as _,
        Leaf::Tanh => tanh::tanh as _,
        Leaf::ArrayHashCode => array_hash::array_hash_code as _,
        Leaf::EqualBytes => strings::equals as _,
        Leaf::IndexOfByte => strings::index_of_byte as _,
        Leaf::IndexOfBytes => search::bytes_from as _,
        Leaf::CountPositives => strings::count_positives as _,
        Leaf::InflateToChars => strings::inflate::<2> as _,
        Leaf::InflateToBytes => strings::inflate::<1> as _,
        Leaf::CompressChars => strings::compress::<2, 0xff00> as _,
        Leaf::CompressBytes => strings::compress::<1, 0xff00> as _,
        Leaf::EncodeAscii => strings::compress::<2, 0xff80> as _,
        Leaf::AesEncrypt => aes::one_block::<false> as _,
        Leaf::AesDecrypt => aes::one_block::<true> as _,
        Leaf::AesCounterMode => aes_modes::counter_mode as _,
        Leaf::AesEncryptBlocks => aes_modes::code_book::<false> as _,
        Leaf::AesDecryptBlocks => aes_modes::code_book::<true> as _,
        Leaf::AesEncryptChain => aes_modes::encrypt_chain as _,
        Leaf::AesDecryptChain => aes_modes::decrypt_chain as _,
        Leaf::ChaCha20 => chacha::key_stream as _,
        Leaf::Poly1305 => poly1305::process_blocks as _,
        Leaf::GaloisHash => ghash::process_blocks as _,
        Leaf::Sha1 => checksums::sha1 as _,
        Leaf::Sha256 => checksums::sha256 as _,
        Leaf::Sha512 => checksums::sha512 as _,
        Leaf::Crc32 => checksums::crc32 as _,
        Leaf::Crc32c => checksums::crc32c as _,
        Leaf::Crc32Direct => checksums::crc32_direct as _,
        Leaf::Crc32cDirect => checksums::crc32c_direct as _,
        Leaf::Adler32 => checksums::adler32 as _,
        Leaf::Adler32Direct => checksums::adler32_direct as _,
        Leaf::Md5 => checksums::md5 as _,
        Leaf::Base64Encode => base64::encode_block as _,
        Leaf::Base64Decode => base64::decode_block as _,
        Leaf::CopyMemory => copy::copy_memory as _,
        Leaf::SetMemory => copy::set_memory as _,
        Leaf::CompareChars => search::compare_chars as _,
        Leaf::IndexOfChars => search::in_chars::<u16> as _,
        Leaf::IndexOfCharsFrom => search::in_chars_from::<u16> as _,
        Leaf::IndexOfLatin1InChars => search::in_chars::<u8> as _,
        Leaf::IndexOfLatin1InCharsFrom => search::in_chars_from::<u8> as _,
        Leaf::SortInts => sort::sort::<i32, 4> as _,
        Leaf::SortLongs => sort::sort::<i64, 8> as _,
        Leaf::SortFloats => sort::sort::<f32, 4> as _,
        Leaf::SortDoubles => sort::sort::<f64, 8> as _,
        Leaf::BigMultiply => big_numbers::multiply as _,
        Leaf::BigSquare => big_numbers::square as _,
        Leaf::MontgomeryMultiply => big_numbers::montgomery_multiply as _,
        Leaf::MontgomerySquare => big_numbers::montgomery_square as _,
    };
    Some(function as usize)
}

extern "C" fn may_be_subclass(class: Ptr<Class>, holder: Ptr<Class>, index: u32) -> u32 {
    class.may_be_subclass_of(&holder, index as u16).into()
}

/// # Safety
/// `slot` holds a reference.
unsafe extern "C" fn read_weakly(_: &ThreadBlock, slot: *const u32) -> u64 {
    // SAFETY: by the caller's promise; a leaf reaches no safepoint.
    unsafe { craton_heap::read_weakly(slot) }.into()
}

extern "C" fn flush_log(thread: &ThreadBlock) {
    craton_heap::flush_log(&thread.heap);
}
