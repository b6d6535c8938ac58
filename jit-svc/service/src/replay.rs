//! `craton replay FILE`: repeats a recorded compilation in this process, without the program and unconfined.

use std::collections::HashMap;
use std::fs::File;
use std::io::BufReader;
use std::path::Path;
use std::thread::Builder;

use anyhow::{Context, anyhow};
use craton_abi::code::CompiledMethod;
use craton_frontend::Frontend;
use craton_jit_protocol::{Answer, Read, Recording, Task};
use craton_oracle::{Heap, Mutator};

use crate::{OPTIMIZER_STACK_BYTES, pipeline};

struct RecordedMutator(HashMap<Read, Answer>);

impl Mutator for RecordedMutator {
    fn ask(&mut self, reads: Vec<Read>) -> Vec<(Read, Answer)> {
        reads.into_iter().map(|read| (read, self.0.get(&read).copied().unwrap_or(Answer::Unknown))).collect()
    }
}

pub fn replay(path: &Path) -> anyhow::Result<()> {
    let recording = File::open(path).and_then(|file| Recording::restore(&mut BufReader::new(file)));
    let recording = recording.with_context(|| format!("cannot replay {}", path.display()))?;
    println!("compiling {}", recording.task);
    let worker = Builder::new().stack_size(OPTIMIZER_STACK_BYTES).spawn(|| compile(recording))?;
    let compiled = worker.join().map_err(|_| anyhow!("the compiler has panicked"))?;
    let compiled = compiled.map_err(|reason| anyhow!("the compiler refuses: {reason}"))?;
    println!("compiled to {} bytes", compiled.code.len());
    Ok(())
}

fn compile(Recording { task, settings, answers, .. }: Recording) -> Result<CompiledMethod, String> {
    match task {
        Task::Baseline(method) => craton_templates::compile_baseline(method),
        Task::Optimize { method, osr_bci } => {
            let mut heap = Heap::new(Box::new(RecordedMutator(answers.into_iter().collect())));
            pipeline::compile(&mut Frontend::new(settings.print_inlining), &mut heap, settings, method, osr_bci)
                .map(|it| it.compiled)
        }
    }
}
