//! Old class files, which no compiler in the JDK writes any more.

use crate::against_hotspot::{Sample, hotspot_verdicts, verdict};

/// A class `Old` whose only method is `static Object m(int)`, with four locals and four stack slots.
fn class(major: u8, code: &[u8]) -> Sample {
    let mut bytes = vec![0xca, 0xfe, 0xba, 0xbe, 0, 0, 0, major, 0, 8];
    for text in ["Old", "java/lang/Object", "m", "(I)Ljava/lang/Object;", "Code"] {
        bytes.extend([1, 0, text.len() as u8].into_iter().chain(text.bytes()));
    }
    bytes.extend([7, 0, 1, 7, 0, 2]);
    let length = code.len() as u16;
    let words = [0x21, 6, 7, 0, 0, 1, 0x8, 3, 4, 1, 5, 0, length + 12, 4, 4, 0, length];
    bytes.extend(words.into_iter().flat_map(u16::to_be_bytes).chain(code.iter().copied()).chain([0; 6]));
    (b"Old".into(), bytes)
}

const JSR: u8 = 0xa8;
const RET: u8 = 0xa9;

/// Local 1 is an `int` in the first call of the subroutine at 13, and a reference in the second.
const TWO_CALLERS: &[u8] = &[0x03, 0x3c, JSR, 0, 11, 0x01, 0x4c, JSR, 0, 6, 0x2b, 0xb0, 0, 0x4d, RET, 2];

#[test]
fn old_code_gets_the_same_verdicts() {
    let cases: [(u8, &[u8], &str); 10] = [
        (49, TWO_CALLERS, "loads "),
        (50, TWO_CALLERS, "loads "),
        (51, TWO_CALLERS, "Bad instruction: a8"),
        // The subroutine stores an `int` over the reference that its caller returns.
        (49, &[0x01, 0x4c, JSR, 0, 5, 0x2b, 0xb0, 0x4d, 0x03, 0x3c, RET, 2], "Register 1 contains wrong type"),
        (49, &[RET, 0], "Register 0 contains wrong type"),
        (49, &[0x2b, 0xb0], "Accessing value from uninitialized register 1"),
        (49, &[0x1a, 0xb0], "Expecting to find object/array on stack"),
        (49, &[0x09, 0x57, 0x01, 0xb0], "Attempt to split long or double on the stack"),
        (49, &[0x1a, 0x99, 0, 7, 0x03, 0xa7, 0, 4, 0x01, 0xb0], "Mismatched stack types"),
        (49, &[0x01], "Falling off the end of the code"),
    ];
    let samples = cases.map(|(major, code, _)| class(major, code));
    for ((sample, hotspot), (.., ending)) in samples.iter().zip(hotspot_verdicts(&samples)).zip(cases) {
        assert_eq!(verdict(sample), hotspot);
        assert!(hotspot.ends_with(ending), "{hotspot}");
    }
}
