//! Turns machine code into text.

use iced_x86::{Decoder, DecoderOptions, Formatter, IntelFormatter};

/// The offset and text of each instruction.
pub fn disassemble(code: &[u8]) -> Vec<(u32, String)> {
    let mut formatter = IntelFormatter::new();
    let options = formatter.options_mut();
    options.set_hex_prefix("0x");
    options.set_hex_suffix("");
    options.set_uppercase_hex(false);
    options.set_branch_leading_zeros(false);
    options.set_show_branch_size(false);
    options.set_space_after_operand_separator(true);
    let line = |instruction: iced_x86::Instruction| {
        let mut text = String::new();
        formatter.format(&instruction, &mut text);
        (instruction.ip32(), text)
    };
    Decoder::new(64, code, DecoderOptions::NONE).into_iter().map(line).collect()
}
