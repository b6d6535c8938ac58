//! Makes programs that are rich in what the passes look for, and in near misses.

use std::ops::Range;

use craton_ir::{Binary, Cond, Type, Unary, arithmetic};
use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};

use crate::program::{ARRAYS, BOXES, Expr, INTS, LONGS, NODES, Statement, type_of};

const ORDERINGS: [Cond; 6] = [Cond::Lt, Cond::Le, Cond::Gt, Cond::Ge, Cond::Ne, Cond::Eq];

pub struct Random(TestRng);

impl Random {
    pub fn new(seed: u64) -> Random {
        Random(TestRng::from_seed(RngAlgorithm::ChaCha, &seed.to_le_bytes().repeat(4)))
    }

    pub fn within(&mut self, range: Range<usize>) -> usize {
        range.start + self.0.next_u32() as usize % range.len()
    }

    pub fn one_in(&mut self, count: usize) -> bool {
        self.within(0..count) == 0
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.within(0..choices.len())]
    }

    pub fn number(&mut self, ty: Type) -> i64 {
        let near = self.pick(&[i32::MAX.into(), i32::MIN.into(), i64::MAX, 255, 1 << 32]);
        let value = match self.within(0..16) {
            0 => near.wrapping_add(self.within(0..7) as i64 - 3),
            1 => self.0.next_u64() as i64 >> self.within(0..64),
            2 => -(self.within(0..9) as i64),
            _ => self.within(0..12) as i64,
        };
        arithmetic::wrap(ty, value)
    }
}

pub fn generate(random: &mut Random, depth: u32) -> Vec<Statement> {
    let focus = random.within(0..3);
    let mut generator = Generator { random, program: Vec::new(), counters: Vec::new(), locked: Vec::new(), focus };
    (0..depth).for_each(|_| generator.block(depth));
    let mut result = generator.number(Type::Long, 1);
    for _ in 0..4 {
        let term = Expr::Unary(Unary::Convert, Type::Long, Box::new(generator.number(Type::Int, 1)));
        result = binary(Binary::Add, binary(Binary::Mul, result, Expr::Constant(Type::Long, 31)), term);
    }
    generator.program.push(Statement::Return(result));
    generator.program
}

fn binary(op: Binary, a: Expr, b: Expr) -> Expr {
    Expr::Binary(op, Box::new(a), Box::new(b))
}

fn cast(value: Expr, ty: Type) -> Expr {
    if value.ty() == ty { value } else { Expr::Unary(Unary::Convert, ty, Box::new(value)) }
}

fn int(value: i64) -> Expr {
    Expr::Constant(Type::Int, value)
}

struct Generator<'a> {
    random: &'a mut Random,
    program: Vec<Statement>,
    /// Of the loops around this place.
    counters: Vec<usize>,
    locked: Vec<usize>,
    /// Numbers and arrays, objects, or both.
    focus: usize,
}

impl Generator<'_> {
    fn local(&mut self, range: Range<usize>) -> Expr {
        Expr::Local(self.random.within(range))
    }

    fn index(&mut self) -> Expr {
        if self.counters.is_empty() || self.random.one_in(6) {
            return if self.random.one_in(4) {
                self.number(Type::Int, 1)
            } else {
                int(self.random.within(0..3) as i64)
            };
        }
        let counter = cast(Expr::Local(self.random.pick(&self.counters)), Type::Int);
        match self.random.within(0..9) {
            0 | 1 => binary(Binary::Add, counter, int(self.random.pick(&[-1, 1, 2]))),
            2 => binary(Binary::Add, binary(Binary::Mul, counter, int(2)), self.local(INTS)),
            3 => binary(Binary::Sub, self.local(INTS), counter),
            4 => binary(Binary::Add, self.local(INTS), counter),
            _ => counter,
        }
    }

    fn node(&mut self) -> Expr {
        let node = self.local(NODES);
        if self.random.one_in(8) { Expr::Field(Box::new(node), "next") } else { node }
    }

    fn number(&mut self, ty: Type, depth: u32) -> Expr {
        use Binary::*;
        let choice = self.random.within(0..if depth == 0 { 3 } else { 11 });
        let mut operand = |ty: Type| self.number(ty, depth - 1);
        match choice {
            0 => Expr::Constant(ty, self.random.number(ty)),
            1 | 2 => self.local(if ty == Type::Int { INTS } else { LONGS }),
            3..=5 => {
                let (a, b, count) = (operand(ty), operand(ty), operand(Type::Int));
                let op = self.random.pick(&[
                    Add,
                    Add,
                    Sub,
                    Sub,
                    Mul,
                    And,
                    Or,
                    Xor,
                    Min,
                    Max,
                    Shl,
                    Shr,
                    UnsignedShr,
                    RotateLeft,
                    Div,
                    Rem,
                ]);
                let constant = Expr::Constant(ty, self.random.number(ty).saturating_add(2).min(i32::MAX.into()));
                binary(
                    op,
                    a,
                    if op.is_shift() {
                        count
                    } else if op.is_division() && !self.random.one_in(4) {
                        constant
                    } else {
                        b
                    },
                )
            }
            6 if ty == Type::Int => {
                match (operand(Type::Int), operand(Type::Long), operand(Type::Long), self.random.within(0..4)) {
                    (_, a, _, 0) => Expr::Unary(Unary::Convert, ty, Box::new(a)),
                    (_, a, b, 1) => Expr::Compare(Box::new(a), Box::new(b)),
                    (a, ..) => Expr::Unary(
                        self.random.pick(&[Unary::Neg, Unary::Abs, Unary::ToByte, Unary::ToChar, Unary::BitCount]),
                        ty,
                        Box::new(a),
                    ),
                }
            }
            _ if ty == Type::Long => Expr::Unary(Unary::Convert, ty, Box::new(operand(Type::Int))),
            7 => Expr::Length(self.random.within(ARRAYS)),
            _ if !self.wants_objects() => Expr::Element(self.random.within(ARRAYS), Box::new(self.index())),
            8 => Expr::Field(Box::new(self.local(BOXES)), "value"),
            _ => Expr::Field(Box::new(self.node()), self.random.pick(&["count", "count", "small"])),
        }
    }

    fn wants_objects(&mut self) -> bool {
        self.random.within(0..20) < [1, 18, 10][self.focus]
    }

    fn condition(&mut self) -> (Cond, Expr, Expr) {
        let equality = self.random.pick(&[Cond::Eq, Cond::Ne]);
        match self.random.within(0..8) {
            0 if self.wants_objects() => (equality, self.node(), Expr::Constant(Type::Reference, 0)),
            1 if self.wants_objects() => (equality, self.node(), self.node()),
            2 if self.wants_objects() => (Cond::Instance, self.node(), Expr::Class("Leaf")),
            3 => (self.random.pick(&ORDERINGS), self.index(), self.number(Type::Int, 0)),
            4 => (self.random.pick(&[Cond::Below, Cond::Above]), self.index(), self.number(Type::Int, 1)),
            _ => (self.random.pick(&ORDERINGS), self.number(Type::Int, 1), self.number(Type::Int, 0)),
        }
    }

    /// Adds a branch, and gives its position for `land`.
    fn unless(&mut self, (cond, a, b): (Cond, Expr, Expr)) -> usize {
        self.program.push(Statement::Unless(cond, a, b, 0));
        self.program.len() - 1
    }

    fn land(&mut self, branch: usize) {
        let here = self.program.len();
        if let Statement::Unless(.., target) | Statement::Goto(target) = &mut self.program[branch] {
            *target = here;
        }
    }

    fn block(&mut self, depth: u32) {
        (0..self.random.within(1..4)).for_each(|_| self.statement(depth));
    }

    fn statement(&mut self, depth: u32) {
        match self.random.within(if depth == 0 { 5..12 } else { 0..12 }) {
            0 if self.counters.is_empty() && self.focus == 0 => self.parallel_loop(),
            0 if self.random.one_in(3) => self.counted_loop(None),
            0 | 1 => self.counted_loop(Some(depth - 1)),
            2 | 3 => {
                let condition = self.condition();
                let branch = self.unless(condition);
                let depth = self.random.within(0..depth as usize) as u32;
                self.block(depth);
                let skip = self.program.len();
                self.program.push(Statement::Goto(0));
                self.land(branch);
                (0..self.random.within(0..2)).for_each(|_| self.block(depth));
                self.land(skip);
            }
            4 if self.wants_objects() => {
                let local = self.random.within(NODES);
                self.program.push(Statement::Lock(local));
                self.locked.push(local);
                self.block(depth - 1);
                self.locked.pop();
                self.program.push(Statement::Unlock(local));
            }
            _ => {
                let statement = if self.wants_objects() { self.object_statement() } else { self.number_statement() };
                if !matches!(statement, Statement::Assign(local, _) if self.locked.contains(&local)) {
                    self.program.push(statement);
                }
            }
        }
    }

    fn number_statement(&mut self) -> Statement {
        let targets = if self.random.one_in(10) { INTS } else { 3..INTS.end };
        let local = self.random.within(targets);
        match self.random.within(0..16) {
            0 | 1 => Statement::Assign(self.random.within(LONGS), self.number(Type::Long, 2)),
            2..=5 => Statement::SetElement(self.random.within(ARRAYS), self.index(), self.number(Type::Int, 1)),
            6 => Statement::Assign(self.random.within(ARRAYS), Expr::NewArray(self.random.pick(&[3, 12, 40]))),
            7 if let Some(&counter) = self.counters.last()
                && self.random.one_in(2) =>
            {
                let scaled = binary(Binary::Mul, cast(Expr::Local(counter), Type::Long), self.number(Type::Long, 0));
                Statement::Expect(Cond::Below, scaled, binary(Binary::Shl, self.number(Type::Long, 0), int(4)))
            }
            7 => Statement::Expect(self.random.pick(&ORDERINGS[..5]), self.index(), self.number(Type::Int, 0)),
            8 | 9 => Statement::Assign(local, self.number(Type::Int, 0)),
            10..=12 => Statement::Assign(local, binary(Binary::Add, Expr::Local(local), self.number(Type::Int, 1))),
            _ => Statement::Assign(local, self.number(Type::Int, 3)),
        }
    }

    fn object_statement(&mut self) -> Statement {
        match self.random.within(0..16) {
            0..=4 => {
                Statement::Assign(self.random.within(NODES), Expr::New(self.random.pick(&["Node", "Node", "Leaf"])))
            }
            5 | 6 => Statement::Assign(self.random.within(NODES), self.node()),
            7 | 8 => Statement::SetField(self.node(), "next", self.node()),
            9 => Statement::Call(self.random.within(NODES.start..BOXES.end)),
            10 | 11 => Statement::Assign(self.random.within(BOXES), Expr::Box(Box::new(self.number(Type::Int, 1)))),
            12 => Statement::Assign(self.random.within(3..INTS.end), Expr::Field(Box::new(self.node()), "count")),
            _ => Statement::SetField(
                self.node(),
                self.random.pick(&["count", "count", "small"]),
                self.number(Type::Int, 2),
            ),
        }
    }

    /// To the element of the outermost counter, from it or from a neighbour.
    fn add_to_element(&mut self, term: Expr) -> Statement {
        let (array, distance) = (self.random.within(ARRAYS), self.random.pick(&[0, 0, 0, -1, 1]));
        let old = Expr::Element(array, Box::new(binary(Binary::Add, Expr::Local(0), int(distance))));
        Statement::SetElement(array, Expr::Local(0), binary(Binary::Add, old, term))
    }

    /// A loop whose iterations depend on each other through arrays and one sum at most.
    fn parallel_loop(&mut self) {
        let (inner, scratch, term, sum) = (1, 3, 4, 5);
        let add = |local: usize, value: Expr| Statement::Assign(local, binary(Binary::Add, Expr::Local(local), value));
        let reset = [inner, scratch, term].map(|local| Statement::Assign(local, int(0)));
        let high = binary(Binary::Sub, Expr::Length(self.random.within(ARRAYS)), int(3));
        let (first, cond, limit, step) =
            if self.random.one_in(3) { (high, Cond::Gt, int(0), -1) } else { (int(1), Cond::Le, high, 1) };
        self.program.extend([Statement::Assign(0, first), Statement::Loop]);
        let head = self.program.len() - 1;
        let exit = self.unless((cond, Expr::Local(0), limit));
        self.counters.push(0);
        let (element, other) =
            (Expr::Element(self.random.within(ARRAYS), Box::new(self.index())), self.number(Type::Int, 1));
        self.program.extend(reset.clone().into_iter().chain([add(scratch, element), add(term, other)]));
        for _ in 0..self.random.within(0..3) {
            let is_loop = self.random.one_in(2);
            let top = self.program.len();
            self.program.extend(is_loop.then_some(Statement::Loop));
            let bound = self.random.pick(&[scratch, 2]);
            let mut exits =
                vec![self.unless((Cond::Lt, Expr::Local(inner), binary(Binary::And, Expr::Local(bound), int(7))))];
            let value = self.number(Type::Int, 1);
            let statement = match self.random.within(0..6) {
                0 => self.add_to_element(value),
                _ => add(self.random.pick(&[term, term, sum]), value),
            };
            self.program.push(statement);
            if self.random.one_in(3) {
                let condition = self.condition();
                exits.push(self.unless(condition));
            }
            self.program.extend([add(inner, int(1))].into_iter().chain(is_loop.then_some(Statement::Goto(top))));
            exits.into_iter().for_each(|exit| self.land(exit));
        }
        for _ in 0..self.random.within(1..3) {
            let store = Statement::SetElement(self.random.within(ARRAYS), self.index(), Expr::Local(term));
            let (node, term) = (self.local(NODES), Expr::Local(term));
            let statement = match self.random.within(0..12) {
                0..3 => add(sum, term),
                3 => Statement::Assign(sum, binary(Binary::Add, binary(Binary::Mul, Expr::Local(sum), int(31)), term)),
                4 | 5 => {
                    let step = if self.random.one_in(2) { term } else { int(2) };
                    Statement::SetField(
                        node.clone(),
                        "count",
                        binary(Binary::Add, Expr::Field(Box::new(node), "count"), step),
                    )
                }
                6 => self.add_to_element(term),
                _ => store,
            };
            let condition = self.random.one_in(4).then(|| self.condition());
            let branch = condition.map(|condition| self.unless(condition));
            self.program.push(statement);
            branch.into_iter().for_each(|branch| self.land(branch));
        }
        self.counters.pop();
        self.program.extend([add(0, int(step)), Statement::Goto(head)]);
        self.land(exit);
        self.program.extend(reset);
    }

    /// With no depth, it only counts.
    fn counted_loop(&mut self, depth: Option<u32>) {
        let counter = if self.counters.is_empty() && self.random.one_in(5) { LONGS.start } else { self.counters.len() };
        let length = Expr::Length(self.random.within(ARRAYS));
        let high = if self.random.one_in(2) {
            self.number(Type::Int, 0)
        } else {
            binary(Binary::Sub, length, int(self.random.pick(&[0, 0, 1, 2])))
        };
        let low = if self.random.one_in(3) { self.number(Type::Int, 0) } else { int(self.random.pick(&[0, 0, 1])) };
        let stride = self.random.pick(&[1, 1, 1, 2, 3]);
        let (first, cond, limit, step) = match self.random.within(0..8) {
            0 | 1 => (high, self.random.pick(&[Cond::Gt, Cond::Ge, Cond::Ne]), low, int(-stride)),
            2 => (low, self.random.pick(&[Cond::Lt, Cond::Le]), high, self.local(INTS)),
            _ => (low, self.random.pick(&[Cond::Lt, Cond::Lt, Cond::Le, Cond::Ne]), high, int(stride)),
        };
        let [first, limit, step, offset] =
            [first, limit, step, int(self.random.pick(&[0, 0, 0, 1, -1]))].map(|value| cast(value, type_of(counter)));
        let tested = binary(Binary::Add, Expr::Local(counter), offset);
        self.program.push(Statement::Assign(counter, first));
        let head = self.program.len();
        self.program.push(Statement::Loop);
        let test = (cond, tested, limit);
        let mut exits: Vec<usize> = (!self.random.one_in(5)).then(|| self.unless(test.clone())).into_iter().collect();
        let is_tested = !exits.is_empty();
        self.counters.push(counter);
        match depth {
            Some(depth) => self.block(depth),
            None => {
                let local = self.random.within(3..LONGS.end);
                let step = self.number(type_of(local), 0);
                self.program.push(Statement::Assign(local, binary(Binary::Add, Expr::Local(local), step)));
            }
        }
        if self.random.one_in(5) {
            let condition = self.condition();
            exits.push(self.unless(condition));
        }
        self.counters.pop();
        self.program.push(Statement::Assign(counter, binary(Binary::Add, Expr::Local(counter), step)));
        if !is_tested {
            exits.push(self.unless(test));
        }
        if self.random.one_in(8) {
            let condition = self.condition();
            let (cond, a, b) = condition;
            self.program.push(Statement::Unless(cond, a, b, head));
        }
        self.program.push(Statement::Goto(head));
        exits.into_iter().for_each(|exit| self.land(exit));
    }
}
