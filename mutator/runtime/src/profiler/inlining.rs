//! Tells which inlined methods an address of optimized code is in. The code's maps say so only for its calls, and
//! through their exits for its checks. An address between two of those gets the methods that both are in.

use craton_layout::{Method, Ptr};
use iced_x86::{Decoder, DecoderOptions, Instruction};
use rustc_hash::FxHashMap;

use crate::Code;

/// From the start of a check's exit to its call.
const MAX_EXIT_INSTRUCTIONS: usize = 3;

/// For the start of each code: offsets in order, each with its innermost scope.
#[derive(Default)]
pub struct Inlining(FxHashMap<u32, Vec<(u32, u32)>>);

impl Inlining {
    /// Innermost first.
    pub fn methods_at(&mut self, code: &Code, pc: u32) -> Vec<Ptr<Method>> {
        let (marks, offset) = (self.0.entry(code.start).or_insert_with(|| marks_of(code)), pc - code.start);
        let chain = |index: Option<usize>| {
            let scope = |index: Option<u32>| index.map(|index| &code.tables().scopes[index as usize]);
            let innermost = scope(index.and_then(|index| marks.get(index)).map(|mark| mark.1));
            std::iter::successors(innermost, move |inner| scope(inner.caller)).map(|it| it.method).collect::<Vec<_>>()
        };
        let (mut methods, others) = match marks.binary_search_by_key(&offset, |mark| mark.0) {
            Ok(index) => (chain(Some(index)), chain(Some(index))),
            Err(next) => (chain(next.checked_sub(1)), chain(Some(next))),
        };
        let shared = methods.iter().rev().zip(others.iter().rev()).take_while(|(a, b)| a == b).count();
        methods.drain(..methods.len() - shared);
        if methods.is_empty() { vec![code.method] } else { methods }
    }
}

fn marks_of(code: &Code) -> Vec<(u32, u32)> {
    // SAFETY: the code is mapped, and is not released while samples are named. A patched byte only misleads.
    let bytes = unsafe { std::slice::from_raw_parts(code.start as usize as *const u8, code.size as usize) };
    let decode = |offset: u64| {
        Decoder::with_ip(64, bytes.get(offset as usize..).unwrap_or_default(), offset, DecoderOptions::NONE).into_iter()
    };
    let sites = &code.tables().sites;
    let scope_after =
        |call: Instruction| sites[sites.binary_search_by_key(&(call.next_ip() as u32), |site| site.offset).ok()?].scope;
    let scope_of_exit = |exit: u64| {
        let straight = decode(exit).take(MAX_EXIT_INSTRUCTIONS).take_while(|it| it.near_branch_target() == 0);
        straight.into_iter().find_map(scope_after)
    };
    let jumps = decode(0).filter(|jump| jump.near_branch_target() != 0);
    let checks = jumps.map(|jump| (jump.ip() as u32, jump.near_branch_target()));
    let faults = code.optimized().into_iter().flat_map(|maps| &maps.null_faults).map(|&(at, exit)| (at, exit.into()));
    let checks = checks.chain(faults).filter_map(|(offset, exit)| Some((offset, scope_of_exit(exit)?)));
    // Calls come first, so that a return address keeps its own scope.
    let mut marks: Vec<_> = sites.iter().filter_map(|site| Some((site.offset, site.scope?))).chain(checks).collect();
    marks.sort_by_key(|mark| mark.0);
    marks.dedup_by_key(|mark| mark.0);
    marks
}
