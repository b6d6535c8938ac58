//! The calls of baseline code. Their bcis are its root maps, as the bytecode says what a standard frame holds.

/// The bytes of machine code and of bytecode since the call before.
type Step = (u32, i16);

pub fn pack(calls: &[(u32, u16)]) -> Vec<Step> {
    let mut last = (0, 0);
    let steps = calls.iter().map(|&call| {
        let (offset, bci) = std::mem::replace(&mut last, call);
        (call.0.wrapping_sub(offset), call.1.wrapping_sub(bci) as i16)
    });
    steps.collect()
}

pub fn unpack(steps: Vec<Step>) -> Box<[(u32, u16)]> {
    let mut last = (0u32, 0u16);
    let calls = steps.into_iter().map(|(bytes, bcis)| {
        last = (last.0.wrapping_add(bytes), last.1.wrapping_add_signed(bcis));
        last
    });
    calls.collect()
}
