//! HotSpot's syntax for sizes and other whole numbers.

/// Decimal or `0x` hexadecimal digits, then at most one of `k`, `m`, `g` and `t`, in either case.
pub fn parse_unsigned(text: &str) -> Option<u64> {
    let (radix, text) = match text.strip_prefix("0x").or_else(|| text.strip_prefix("0X")) {
        Some(digits) => (16, digits),
        None => (10, text),
    };
    let (digits, suffix) = text.split_at(text.find(|digit: char| !digit.is_digit(radix)).unwrap_or(text.len()));
    let unit = ["", "k", "m", "g", "t"].iter().position(|unit| unit.eq_ignore_ascii_case(suffix))?;
    u64::from_str_radix(digits, radix).ok()?.checked_mul(1 << (10 * unit))
}

pub fn parse_signed(text: &str) -> Option<i64> {
    match text.strip_prefix('-') {
        Some(magnitude) => 0i64.checked_sub_unsigned(parse_unsigned(magnitude)?),
        None => parse_unsigned(text)?.try_into().ok(),
    }
}

#[cfg(test)]
mod tests {
    use super::{parse_signed, parse_unsigned};

    #[test]
    fn sizes_take_one_unit_and_no_fraction() {
        for text in ["1g", "1G", "1024m", "1048576K", "1073741824", "0x40000000", "0x400m"] {
            assert_eq!(parse_unsigned(text), Some(1 << 30), "{text}");
        }
        for text in ["", "g", "1gb", "1.5g", "-1", "+1", "0x", "16777216t", "é"] {
            assert_eq!(parse_unsigned(text), None, "{text}");
        }
        assert_eq!(parse_signed("-2k"), Some(-2048));
    }
}
