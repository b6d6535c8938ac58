//! Undoes `jlink --compress`: zlib, and the sharing of constant-pool text through the image's string table.

use std::borrow::Cow;

use crate::ImageError;

const MAGIC: [u8; 4] = 0xcafe_fafa_u32.to_ne_bytes();
const HEADER_SIZE: usize = 29;

type Strings<'s> = dyn Fn(u32) -> Option<&'s [u8]> + 's;

/// Removes layers of compression, each under a header that names it, until none is left.
pub(crate) fn expand<'s>(stored: &'s [u8], strings: &Strings<'s>) -> Result<Cow<'s, [u8]>, ImageError> {
    let mut contents = Cow::Borrowed(stored);
    while let Some((header, payload)) = contents.split_first_chunk::<HEADER_SIZE>()
        && header.starts_with(&MAGIC)
    {
        let size = u64::from_ne_bytes(std::array::from_fn(|index| header[12 + index]));
        let expanded = match crate::word(header, 5).and_then(strings).ok_or(ImageError::Damaged)? {
            b"zip" => miniz_oxide::inflate::decompress_to_vec_zlib_with_limit(payload, size as usize).ok(),
            b"compact-cp" => unshare_constants(payload, strings),
            unknown => return Err(ImageError::Compression(String::from_utf8_lossy(unknown).into())),
        };
        contents = Cow::Owned(expanded.ok_or(ImageError::Damaged)?);
    }
    Ok(contents)
}

const UTF8: u8 = 1;
const SHARED_TEXT: u8 = 23;
const SHARED_DESCRIPTOR: u8 = 25;

fn unshare_constants<'s>(mut packed: &[u8], strings: &Strings<'s>) -> Option<Vec<u8>> {
    let mut class = packed.split_off(..10)?.to_vec();
    let mut slots = u16::from_be_bytes([class[8], class[9]]).checked_sub(1)?;
    while slots > 0 {
        let tag = *packed.split_off_first()?;
        let size = match tag {
            SHARED_TEXT | SHARED_DESCRIPTOR => {
                let text = strings(number(&mut packed)?)?;
                let text = if tag == SHARED_TEXT { text.into() } else { descriptor(text, &mut packed, strings)? };
                class.push(UTF8);
                class.extend(u16::try_from(text.len()).ok()?.to_be_bytes());
                class.extend(text);
                slots -= 1;
                continue;
            }
            UTF8 => 2 + usize::from(u16::from_be_bytes(*packed.first_chunk()?)),
            7 | 8 | 16 | 19 | 20 => 2,
            15 => 3,
            5 | 6 => 8,
            _ => 4,
        };
        class.push(tag);
        class.extend(packed.split_off(..size)?);
        slots = slots.checked_sub(if matches!(tag, 5 | 6) { 2 } else { 1 })?;
    }
    class.extend(packed);
    Some(class)
}

/// Puts a package and a class name after each `L` of `skeleton`.
fn descriptor<'s>(skeleton: &[u8], packed: &mut &[u8], strings: &Strings<'s>) -> Option<Vec<u8>> {
    let size = number(packed)?;
    let mut names = packed.split_off(..size as usize)?;
    let mut text = Vec::new();
    for &byte in skeleton {
        text.push(byte);
        if byte == b'L' {
            let package = strings(number(&mut names)?)?;
            text.extend(package);
            text.extend(package.first().map(|_| b'/'));
            text.extend(strings(number(&mut names)?)?);
        }
    }
    Some(text)
}

/// A big-endian number of four bytes, unless its top bit is set: then the next two bits give its size.
fn number(packed: &mut &[u8]) -> Option<u32> {
    let first = *packed.split_off_first()?;
    let (size, top) = if first & 0x80 == 0 { (4, first) } else { (usize::from(first >> 5 & 3), first & 0x1f) };
    Some(packed.split_off(..size.checked_sub(1)?)?.iter().fold(top.into(), |value, &byte| value << 8 | u32::from(byte)))
}
