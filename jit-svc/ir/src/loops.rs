//! The forest of natural loops.
//!
//! Invariant: a loop has a higher index than any loop inside it.

use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};

use crate::{Block, Cfg};

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Loop(u32);
entity_impl!(Loop, "loop");

pub struct LoopData {
    pub header: Block,
    pub parent: Option<Loop>,
    /// One for an outermost loop.
    pub depth: u32,
    pub is_innermost: bool,
    /// Its part of `Loops::order`.
    span: std::ops::Range<usize>,
}

/// Stale once an edge changes.
pub struct Loops {
    /// Inner loops first.
    pub all: PrimaryMap<Loop, LoopData>,
    /// A reverse postorder in which each loop is contiguous.
    pub order: Vec<Block>,
    innermost: SecondaryMap<Block, Option<Loop>>,
    position: SecondaryMap<Block, Option<u32>>,
}

impl Loops {
    pub fn new(cfg: &Cfg) -> Loops {
        let mut loops = Loops {
            all: PrimaryMap::new(),
            order: cfg.order.clone(),
            innermost: SecondaryMap::new(),
            position: SecondaryMap::new(),
        };
        cfg.order
            .iter()
            .rev()
            .filter(|&&block| cfg.is_loop_header(block))
            .for_each(|&header| loops.discover(cfg, header));
        if !loops.all.is_empty() {
            loops.arrange(cfg);
        }
        loops
    }

    /// Walks back from the back edges. The span counts the blocks for now.
    fn discover(&mut self, cfg: &Cfg, header: Block) {
        let this = self.all.push(LoopData { header, parent: None, depth: 1, is_innermost: true, span: 0..1 });
        self.innermost[header] = Some(this);
        let mut pending: Vec<Block> =
            cfg.predecessors(header).iter().copied().filter(|&from| cfg.is_back_edge(from, header)).collect();
        while let Some(block) = pending.pop() {
            match self.enclosing(block).last() {
                None => {
                    self.innermost[block] = Some(this);
                    self.all[this].span.end += 1;
                    pending.extend(cfg.predecessors(block));
                }
                Some(inner) if inner != this => {
                    self.all[inner].parent = Some(this);
                    self.all[this].is_innermost = false;
                    self.all[this].span.end += self.all[inner].span.end;
                    pending.extend(cfg.predecessors(self.all[inner].header));
                }
                Some(_) => {}
            }
        }
    }

    fn arrange(&mut self, cfg: &Cfg) {
        // The next free position in each loop, and outside all of them.
        let mut free = SecondaryMap::<Loop, usize>::new();
        let mut free_outside = 0;
        for &block in &cfg.order {
            if let Some(this) = self.of_header(block) {
                let (parent, size) = (self.all[this].parent, self.all[this].span.end);
                let start = parent.map_or(&mut free_outside, |parent| &mut free[parent]);
                self.all[this].span = *start..*start + size;
                *start += size;
                free[this] = self.all[this].span.start;
                self.all[this].depth = parent.map_or(1, |parent| self.all[parent].depth + 1);
            }
            let position = self.innermost[block].map_or(&mut free_outside, |this| &mut free[this]);
            self.order[*position] = block;
            self.position[block] = Some(*position as u32);
            *position += 1;
        }
    }

    pub fn innermost(&self, block: Block) -> Option<Loop> {
        self.innermost[block]
    }

    pub fn of_header(&self, block: Block) -> Option<Loop> {
        self.innermost[block].filter(|&this| self.all[this].header == block)
    }

    /// The loops around a block, from the inside out.
    pub fn enclosing(&self, block: Block) -> impl Iterator<Item = Loop> {
        std::iter::successors(self.innermost[block], |&this| self.all[this].parent)
    }

    pub fn depth(&self, block: Block) -> u32 {
        self.innermost[block].map_or(0, |this| self.all[this].depth)
    }

    /// With those of inner loops, and the header first.
    pub fn blocks(&self, this: Loop) -> &[Block] {
        &self.order[self.all[this].span.clone()]
    }

    pub fn contains(&self, this: Loop, block: Block) -> bool {
        self.position[block].is_some_and(|position| self.all[this].span.contains(&(position as usize)))
    }
}
