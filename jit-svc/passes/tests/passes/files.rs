//! Runs each file under `tests/files`. Its comments say what to do and what to expect:
//!
//! - `; run: PASS...` names the passes;
//! - `; kept`, `; removed` and `; hoisted` say what becomes of the instruction on their line;
//! - `; count N: TEXT` says on how many lines of the result the text appears.

use std::fs;
use std::path::Path;

use craton_ir::{Cfg, FrameState, Function, Loops, Names, Op, Value, VectorUnit, parse};
use craton_layout::{Class, Method, Ptr};
use craton_passes::{Optimizer, PASSES, Settings};

use crate::world::{World, world};

impl Names for World {
    fn class(&self, name: &str) -> Option<Ptr<Class>> {
        Some(World::class(self, name))
    }

    fn method(&self) -> Ptr<Method> {
        self.method
    }
}

/// The operation and loop depth of an instruction that is still there.
fn find(function: &Function, value: Value) -> Option<(Op, u32)> {
    let (cfg, block) = (Cfg::new(function), function[value].block);
    (cfg.is_reachable(block) && function[block].insts.contains(&value))
        .then(|| (function[value].op, Loops::new(&cfg).depth(block)))
}

/// With what the front end and the service would add.
pub fn prepared(mut function: Function) -> Function {
    let (method, values, objects) = (function.method, Vec::new(), Vec::new());
    let entry = FrameState { method, bci: 0, stack_depth: 0, in_call: false, caller: None, values, objects };
    (function.entry_state, function.may_guess_at_entry) = (Some(function.add_state(entry)), true);
    function.vector_unit = Some(VectorUnit { bytes: 32, supports: |_, _| true });
    function
}

fn check(text: &str) -> Result<(), String> {
    let parsed = parse(text, world())?;
    let names = text.lines().find_map(|line| line.strip_prefix("; run: ")).ok_or("it names no pass")?;
    let passes = names.split(' ').map(|name| PASSES.iter().find(|pass| pass.name == name).expect("the pass exists"));
    let mut function = prepared(parsed.function.clone());
    let mut optimizer = Optimizer::new(Settings { verify: true, ..Settings::default() });
    optimizer.run(&mut function, passes).map_err(|refusal| refusal.to_string())?;
    let (result, mut expectations) = (function.to_string(), 0);
    for (number, line) in text.lines().enumerate() {
        let value = parsed.lines.iter().find(|entry| entry.0 == number).map(|entry| entry.1);
        let holds = match (line.split_once("; ").map_or("", |parts| parts.1), value) {
            (comment, _)
                if let Some((count, needle)) =
                    comment.strip_prefix("count ").and_then(|rest| rest.split_once(": ")) =>
            {
                result.lines().filter(|line| line.contains(needle)).count().to_string() == count
            }
            (expected @ ("kept" | "removed" | "hoisted"), Some(value)) => {
                let (op, depth) = find(&parsed.function, value).ok_or("an expectation is on unreachable code")?;
                let after = find(&function, value)
                    .filter(|after| std::mem::discriminant(&after.0) == std::mem::discriminant(&op));
                expected == after.map_or("removed", |after| if after.1 < depth { "hoisted" } else { "kept" })
            }
            _ => continue,
        };
        expectations += 1;
        if !holds {
            return Err(format!("`{}` does not hold in\n{result}", line.trim()));
        }
    }
    if expectations == 0 { Err("it expects nothing".into()) } else { Ok(()) }
}

#[test]
fn files_meet_their_expectations() {
    let list = |folder: &Path| {
        fs::read_dir(folder).expect("the folder exists").map(|entry| entry.expect("it is readable").path())
    };
    let paths: Vec<_> =
        list(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/files")).flat_map(|folder| list(&folder)).collect();
    let fault = |path: &Path| {
        Some(format!("{}: {}", path.display(), check(&fs::read_to_string(path).expect("it is text")).err()?))
    };
    let faults: Vec<String> = paths.iter().filter_map(|path| fault(path)).collect();
    assert!(!paths.is_empty() && faults.is_empty(), "{}", faults.join("\n"));
}
