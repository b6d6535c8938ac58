//! Version 2.0 of the file's format, as `sun.jvmstat.perfdata.monitor.v2_0` reads it.

const MAGIC: [u8; 4] = [0xca, 0xfe, 0xc0, 0xc0];
const LITTLE_ENDIAN: u8 = 1;
const VERSION: [u8; 2] = [2, 0];
const IS_ACCESSIBLE: u8 = 1;
const PROLOGUE_BYTES: usize = 32;
const ENTRY_HEADER_BYTES: usize = 20;
/// The type of bytes; supported; a string; constant.
const CONSTANT_STRING: [u8; 4] = [b'B', 1, 5, 1];
/// HotSpot refuses a file that is not whole pages.
const PAGE_BYTES: usize = 4096;

pub fn encode(strings: &[(&str, &str)]) -> Vec<u8> {
    let entries: Vec<u8> = strings.iter().flat_map(|(name, value)| entry(name, value)).collect();
    let used = PROLOGUE_BYTES + entries.len();
    let (overflow, modified) = (word(0), 0u64.to_le_bytes());
    let mut file = [
        &MAGIC[..],
        &[LITTLE_ENDIAN],
        &VERSION,
        &[IS_ACCESSIBLE],
        &word(used),
        &overflow,
        &modified,
        &word(PROLOGUE_BYTES),
        &word(strings.len()),
        &entries,
    ]
    .concat();
    file.resize(used.next_multiple_of(PAGE_BYTES), 0);
    file
}

fn entry(name: &str, value: &str) -> Vec<u8> {
    let (value_offset, value_bytes) = (ENTRY_HEADER_BYTES + name.len() + 1, value.len() + 1);
    let length = (value_offset + value_bytes).next_multiple_of(8);
    let header = [word(length), word(ENTRY_HEADER_BYTES), word(value_bytes), CONSTANT_STRING, word(value_offset)];
    let mut entry = [header.as_flattened(), name.as_bytes(), &[0], value.as_bytes()].concat();
    entry.resize(length, 0);
    entry
}

fn word(value: usize) -> [u8; 4] {
    (value as u32).to_le_bytes()
}
