//! One optimizing compilation, from bytecode to machine code.

use craton_abi::code::Tier;
use craton_frontend::Frontend;
use craton_jit_protocol::{Compilation, Effort, Settings};
use craton_layout::{Bci, Method, Ptr};
use craton_oracle::Oracle;
use craton_passes::Optimizer;
use craton_x64::{Cpu, Options};

use crate::gpu;

fn cpu(settings: Settings) -> Cpu {
    let host = if settings.avoid_avx { Cpu::BASELINE } else { Cpu::host() };
    Cpu { avx512: host.avx512 && !settings.avoid_avx512, ..host }
}

pub fn new_frontend(settings: Settings) -> Frontend {
    let cpu = cpu(settings);
    Frontend::new(cpu.fma && cpu.bmi, settings.print_inlining)
}

pub fn compile(
    frontend: &mut Frontend,
    mut oracle: Oracle<'_>,
    settings: Settings,
    method: Ptr<Method>,
    osr_bci: Option<Bci>,
    effort: &mut Effort,
) -> Result<Compilation, String> {
    let cpu = cpu(settings);
    let mut optimizer =
        Optimizer::new(craton_passes::Settings { verify: settings.verify_ir, print: settings.print_ir });
    let optimized = optimizer.compile(
        || frontend.build(&mut oracle, method, osr_bci),
        |optimizer, function| {
            function.vector_unit = cpu.vector_unit();
            function.remarks = settings.print_loops.then(Vec::new);
            match settings.gpu {
                true => gpu::optimize(optimizer, function, settings),
                false => optimizer.optimize(function).map(|()| Vec::new()),
            }
        },
    );
    effort.checking = optimizer.checking_time;
    effort.refusals = optimizer.refusals.iter().map(ToString::to_string).collect();
    let (mut function, kernels) = optimized?;
    let observations = oracle.take_observations();
    function.facts = oracle.finish();
    if let Some(remarks) = function.remarks.take() {
        let text: String = remarks.iter().map(|remark| format!("[loops] {method}: {remark}\n")).collect();
        eprint!("{text}");
    }
    let mut compiled = craton_x64::compile_with(&function, Options { cpu, verify: settings.verify_ir })?;
    if let Tier::Optimized(maps) = &mut compiled.tier {
        maps.kernels = kernels;
    }
    if settings.print_assembly {
        // One write, so that the mutator's log does not cut into it.
        let text = format!("; {method}\n{}\n", craton_x64::listing(&compiled));
        eprint!("{text}");
    }
    craton_faults::point_of("optimized", &format_args!("{method} to {} bytes", compiled.code.len()));
    Ok(Compilation { compiled, observations })
}
