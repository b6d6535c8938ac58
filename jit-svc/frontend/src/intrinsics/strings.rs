//! The loops and unchecked accesses beneath `String`.

use craton_ir::{Access, Alias, Binary, Bulk, Cond, Stamp, Type, Value};
use craton_layout::BasicType::{self, Byte, Char};

use super::{Expansion, Invocation, Row};
use crate::parser::Parser;

const LATIN1: &[&str] = &["java/lang/StringLatin1"];
const UTF16: &[&str] = &["java/lang/StringUTF16"];

pub const ROWS: &[Row] = &[
    (UTF16, "getChar", "([BI)", get_char),
    (UTF16, "putChar", "([BII)", put_char),
    (LATIN1, "equals", "([B[B)", equals),
    (LATIN1, "indexOfChar", "([BIII)", |p, i| index_of(p, i, Byte)),
    (UTF16, "indexOfChar", "([BIII)", |p, i| index_of(p, i, Char)),
    (LATIN1, "inflate", "([BI[CII)", |p, i| inflate(p, i, Char)),
    (LATIN1, "inflate", "([BI[BII)", |p, i| inflate(p, i, Byte)),
    (UTF16, "compress", "([CI[BII)", |p, i| compress(p, i, Char)),
    (UTF16, "compress", "([BI[BII)", |p, i| compress(p, i, Byte)),
    (&["java/lang/StringCoding"], "countPositives", "([BII)", count_positives),
];

fn char_in_bytes() -> Access {
    Access { alias: Alias::Element(Byte), ..Access::element(Char) }
}

/// The callers of these two have checked the index.
fn get_char(parser: &mut Parser<'_, '_>, invocation: &Invocation<'_>) -> Expansion {
    let [bytes, index] = invocation.arguments();
    let (bytes, token) = (parser.require_object(bytes)?, parser.ir.anchor());
    Ok(Some(parser.ir.load(char_in_bytes(), bytes, Some(index), Some(token), Stamp::Any)))
}

fn put_char(parser: &mut Parser<'_, '_>, invocation: &Invocation<'_>) -> Expansion {
    let [bytes, index, value] = invocation.arguments();
    let bytes = parser.require_object(bytes)?;
    parser.ir.store(char_in_bytes(), bytes, Some(index), value);
    Ok(None)
}

fn equals(parser: &mut Parser<'_, '_>, invocation: &Invocation<'_>) -> Expansion {
    let [a, b] = invocation.arguments();
    let arrays = [parser.require_object(a)?, parser.require_object(b)?];
    let (lengths, zero) = (arrays.map(|array| parser.ir.array_length(array)), parser.ir.int(0));
    parser.return_if(Cond::Ne, lengths, 0.4, Some(zero))?;
    let length = if parser.ir.as_constant(lengths[1]).is_some() { lengths[1] } else { lengths[0] };
    let operands = [parser.ir.binary_with(Binary::Sub, length, 1), parser.ir.int(16)];
    parser.branch_off(Cond::Below, operands, 0.8, |parser| {
        let are_equal = equal_words(parser, arrays, length);
        parser.complete_call(Some(are_equal))
    })?;
    let places = arrays.map(|array| parser.place(array, Byte, zero));
    let mismatch = parser.bulk(Bulk::Mismatch, Type::Int, &places, &[length]);
    Ok(Some(parser.ir.test(Cond::Lt, mismatch, zero)))
}

/// Compares 1 to 16 bytes without a branch, as whole words: an array is padded to a multiple of 8 bytes.
fn equal_words(parser: &mut Parser<'_, '_>, arrays: [Value; 2], length: Value) -> Value {
    let (ir, access) = (&mut parser.ir, Access { basic_type: BasicType::Long, ..Access::element(Byte) });
    let (token, last) = (ir.anchor(), ir.binary_with(Binary::Sub, length, 1));
    let (first, last) = (ir.int(0), ir.binary_with(Binary::And, last, 8));
    let [head, tail] = [first, last].map(|offset| {
        let [a, b] = arrays.map(|array| ir.load(access, array, Some(offset), Some(token), Stamp::Any));
        ir.binary(Binary::Xor, a, b)
    });
    let (padding_bits, zero) = (ir.binary_with(Binary::Mul, length, -8), ir.long(0));
    let (head, tail) = (ir.select(Cond::Eq, last, first, zero, head), ir.binary(Binary::Shl, tail, padding_bits));
    let difference = ir.binary(Binary::Or, head, tail);
    ir.test(Cond::Eq, difference, zero)
}

fn index_of(parser: &mut Parser<'_, '_>, invocation: &Invocation<'_>, element: BasicType) -> Expansion {
    let ([bytes, wanted, start, end], absent) = (invocation.arguments(), parser.ir.int(-1));
    if element == Char {
        let highest = parser.ir.int(0xffff);
        parser.require(Cond::BelowEq, wanted, highest)?;
    }
    let end = parser.ir.binary(Binary::Max, start, end);
    let count = parser.ir.binary(Binary::Sub, end, start);
    let from = parser.require_range(bytes, [Byte, element], start, count)?;
    let found = parser.bulk(Bulk::IndexOf(element), Type::Int, &[from], &[count, wanted]);
    parser.return_if(Cond::Eq, [found, absent], 0.4, Some(absent))?;
    Ok(Some(parser.ir.binary(Binary::Add, found, start)))
}

fn inflate(parser: &mut Parser<'_, '_>, invocation: &Invocation<'_>, stored: BasicType) -> Expansion {
    let [source, source_start, target, target_start, count] = invocation.arguments();
    let from = parser.require_range(source, [Byte; 2], source_start, count)?;
    let to = parser.require_range(target, [stored, Char], target_start, count)?;
    parser.bulk(Bulk::Inflate(stored), Type::Void, &[to, from], &[count]);
    Ok(None)
}

fn compress(parser: &mut Parser<'_, '_>, invocation: &Invocation<'_>, stored: BasicType) -> Expansion {
    let [source, source_start, target, target_start, count] = invocation.arguments();
    let from = parser.require_range(source, [stored, Char], source_start, count)?;
    let to = parser.require_range(target, [Byte; 2], target_start, count)?;
    Ok(Some(parser.bulk(Bulk::Compress, Type::Int, &[to, from], &[count])))
}

fn count_positives(parser: &mut Parser<'_, '_>, invocation: &Invocation<'_>) -> Expansion {
    let [bytes, start, count] = invocation.arguments();
    let from = parser.require_range(bytes, [Byte; 2], start, count)?;
    Ok(Some(parser.bulk(Bulk::CountPositives, Type::Int, &[from], &[count])))
}
