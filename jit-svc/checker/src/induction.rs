//! What holds of a block's parameters by induction over the ways into the block, and the counters of loops.

use craton_ir::{Binary, Block, Cond, Condition, Loop, Op, Range, Value};

use crate::Verdict;
use crate::conditions::orientations;
use crate::intervals::{self, Interval};
use crate::prover::Prover;
use crate::ranges::Ranges;
use crate::subject::Subject;

/// How many instructions are followed from one value.
const MAX_STEPS: u32 = 96;

pub fn position(subject: &Subject<'_>, param: Value) -> Option<usize> {
    subject.function[subject.function[param].block].params.iter().position(|&other| other == param)
}

/// The ends of the parameter's range that differ from `before` hold for each argument, given that they hold so far.
pub fn check_range(subject: &Subject<'_>, param: Value, before: Range) -> Verdict {
    let (function, block) = (subject.function, subject.function[param].block);
    let Some(index) = position(subject, param) else { return Ok(()) };
    let (claimed, before) = (Interval::from(function.range(param)), Interval::from(before));
    let fault = || format!("{param} may lie outside {}..{}", claimed.low, claimed.high);
    if block == Block::ENTRY {
        return Err(fault());
    }
    for &from in subject.cfg().predecessors(block) {
        let argument = function.incoming(from, index);
        let keeps_to = |direction| {
            subject.cfg().is_back_edge(from, block) && first_if_monotonic(subject, param, direction).is_some()
        };
        let sides = |passed: Interval| {
            let passed = passed.meet(before);
            [passed.low >= claimed.low, passed.high <= claimed.high]
        };
        if sides(subject.interval(argument)) == [true; 2] {
            continue;
        }
        let mut prover = Prover::at(subject, subject.end_of(from));
        let [is_above, is_below] = sides(prover.ranges.interval(argument));
        let mut proves = |direction: i128, end: i128| {
            prover.ranges.is_unreachable || keeps_to(direction) || {
                let excess = prover.ranges.expand(argument) + -end;
                prover.proves(&excess * direction)
            }
        };
        if !((is_above || proves(1, claimed.low)) && (is_below || proves(-1, claimed.high))) {
            return Err(fault());
        }
    }
    Ok(())
}

/// The first value of a loop's parameter, if the parameter never falls (for a `direction` of 1) or never rises.
pub fn first_if_monotonic(subject: &Subject<'_>, param: Value, direction: i128) -> Option<Value> {
    let (function, index) = (subject.function, position(subject, param)?);
    let (entry, latches) = subject.ways_into(function[param].block)?;
    let mut walk = Monotony { subject, param, direction, steps_left: MAX_STEPS };
    latches
        .iter()
        .all(|&latch| walk.keeps(function.incoming(latch, index), latch))
        .then(|| function.incoming(entry, index))
}

struct Monotony<'s> {
    subject: &'s Subject<'s>,
    param: Value,
    direction: i128,
    steps_left: u32,
}

impl Monotony<'_> {
    /// At the end of the block, the value has not moved from the parameter against the direction.
    fn keeps(&mut self, value: Value, block: Block) -> bool {
        let (subject, function) = (self.subject, self.subject.function);
        let inst = &function[value];
        if value == self.param || self.steps_left == 0 {
            return value == self.param;
        }
        self.steps_left -= 1;
        match inst.op {
            Op::Binary(op @ (Binary::Add | Binary::Sub)) => (0..if op == Binary::Add { 2 } else { 1 }).any(|side| {
                self.keeps(inst.args[side], block) && {
                    let mut ranges = Ranges::at(subject, subject.end_of(block));
                    let [base, step] = [side, 1 - side].map(|index| ranges.interval(inst.args[index]));
                    let rises = (self.direction > 0) == (op == Binary::Add);
                    let result = intervals::unwrapped(op, inst.ty, base, step);
                    let fits = result.is_some_and(|result| result.is_inside(Interval::of_type(inst.ty)));
                    ranges.is_unreachable || fits && if rises { step.low >= 0 } else { step.high <= 0 }
                }
            }),
            Op::Select(_) => inst.args[2..].iter().all(|&choice| self.keeps(choice, block)),
            Op::Param if inst.block != Block::ENTRY && !subject.cfg().is_loop_header(inst.block) => {
                let ways = subject.cfg().predecessors(inst.block);
                position(subject, value)
                    .is_some_and(|index| ways.iter().all(|&from| self.keeps(function.incoming(from, index), from)))
            }
            _ => false,
        }
    }
}

/// What each iteration adds to a parameter, if that comes from outside the loop. The parameter need not be the
/// header's, as long as its block has the same ones.
pub fn step_of(subject: &Subject<'_>, this: Loop, param: Value) -> Option<Value> {
    let (function, index) = (subject.function, position(subject, param)?);
    let step = |&latch: &Block| {
        let (a, b) = function.as_binary(*function[function.terminator(latch)].args.get(index)?, Binary::Add)?;
        [(a, b), (b, a)].into_iter().find(|sum| sum.0 == param && subject.is_outside(this, sum.1)).map(|sum| sum.1)
    };
    let mut steps = subject.ways_into(subject.loops().all[this].header)?.1.iter().map(step);
    steps.next()?.filter(|&first| function[param].ty.is_integer() && steps.all(|other| other == Some(first)))
}

/// A loop goes on to `body` only while `tested`, which is `counter + offset`, stands in the relation `cond` to `limit`.
pub struct ExitTest {
    pub this: Loop,
    pub body: Block,
    pub counter: Value,
    pub offset: i128,
    pub tested: Value,
    pub cond: Cond,
    pub limit: Value,
}

impl ExitTest {
    /// The branch at the end of the block, if each iteration of the loop around it passes there.
    pub fn of(subject: &Subject<'_>, block: Block) -> Option<ExitTest> {
        let (function, loops) = (subject.function, subject.loops());
        let this = loops.innermost(block)?;
        let latches = subject.ways_into(loops.all[this].header)?.1;
        let body = function.successors(block).find(|&successor| loops.contains(this, successor))?;
        latches.iter().all(|&latch| subject.cfg().dominates(body, latch)).then_some(())?;
        let Condition { cond, a: tested, b: limit } = orientations(subject.entry_condition(body)?)
            .find(|turned| subject.is_outside(this, turned.b) && !subject.is_outside(this, turned.a))?;
        let (counter, offset) = function.as_binary_with(tested, Binary::Add).unwrap_or((tested, 0));
        let is_param = matches!(function[counter].op, Op::Param);
        is_param.then_some(ExitTest { this, body, counter, offset: offset.into(), tested, cond, limit })
    }

    /// For a counter that moves in `direction` towards the limit: the last value that passes, less the limit.
    pub fn margin(&self, direction: i128) -> Option<i128> {
        match (self.cond, direction) {
            (Cond::Le, 1) | (Cond::Ge, -1) => Some(0),
            (Cond::Lt | Cond::Ne, 1) | (Cond::Gt | Cond::Ne, -1) => Some(-direction),
            _ => None,
        }
    }
}
