//! A loop that can run on a GPU, as the compiler describes it.
//!
//! **The call.** `RuntimeCall::LaunchKernel` finds `first` and `end` in `overflow_arguments[0]` and `[1]`, as `int`s,
//! and the parameters from `FIRST_PARAMETER_SLOT` on. It gives 1 if the iterations `first..end` have all taken effect,
//! or 0 if none has. It can reach a safepoint, and never throws.
//!
//! **The timer.** If the thread's `loop_timer` is `TIMER_ARMED` when the CPU's loop ends, the code stores
//! `System.nanoTime` there.
//!
//! **Rests.** While the kernel's slot in the thread's `loop_rests` exceeds `Digest::rest_key` by 1 to `MAX_REST`, the
//! code decrements it and makes no call.
//!
//! **The entry.** Every PTX parameter is a `.u64`: `abort`, `first`, `end`, and then those of each `Parameter`. Blocks
//! have `BLOCK_THREADS` threads in one dimension. A thread works on the iteration `first + (ctaid.x * ntid.x + tid.x) /
//! team_threads` if that is below `end`. Where the CPU would throw or deoptimize, a thread instead stores a non-zero
//! `.u32` at the global address `abort`, and must make no access outside an array.
//!
//! Invariant: iterations are independent if no two array parameters or rows are one array. The mutator decides the
//! other case.

use std::hash::{DefaultHasher, Hash, Hasher};

use craton_layout::BasicType;
use serde::{Deserialize, Serialize};

/// The name of the one `.entry` of a module.
pub const ENTRY: &str = "java_loop";
pub const BLOCK_THREADS: u32 = 256;
pub const FIRST_PARAMETER_SLOT: usize = 2;
pub const MAX_PARAMETERS: usize = 128;
pub const TIMER_ARMED: i64 = -1;
pub const REST_SLOTS: usize = 16;
pub const MAX_REST: i64 = 1023;
/// The size of an entry in the table of a `Parameter::Matrix`, and the unit of its offsets.
pub const ROW_ENTRY_SHIFT: u8 = 3;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Kernel {
    pub ptx: String,
    /// For people, as in `Blur.rows(Blur.java:12)`.
    pub source: String,
    pub parameters: Vec<Parameter>,
    /// Roughly the CPU cycles of one iteration.
    pub work: u32,
    /// How many threads share the inner loop of one iteration: a power of two, up to `BLOCK_THREADS`.
    pub team_threads: u32,
    pub digest: Digest,
}

/// Names a kernel in all the processes of one executable, whatever becomes of the code that it came with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Digest(pub u64);

impl Digest {
    pub fn of(source: &str, ptx: &str) -> Self {
        let mut hasher = DefaultHasher::new();
        (source, ptx).hash(&mut hasher);
        Self(hasher.finish())
    }

    pub fn rest_slot(self) -> usize {
        self.0 as usize % REST_SLOTS
    }

    /// It takes the leading zeros of the number of iterations, so that a much longer call is not passed over.
    pub fn rest_key(self, leading_zeros: u32) -> i64 {
        (self.0 >> 1 & !0xffff) as i64 + i64::from(leading_zeros) * (MAX_REST + 1)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Parameter {
    /// The slot's 8 bytes, unchanged. The upper half of an `int` or a `float` is undefined.
    Scalar,
    /// The slot holds a reference; `null` declines the launch. The entry gets the global address of element 0, and
    /// then the length. Only the elements that `ArrayUse` names are on the device.
    Array(ArrayUse),
    /// An array of primitive arrays, passed as an `Array` is. The indices of `ArrayUse` name rows, of which any element
    /// may be touched. The entry finds a table, with two `.u32` for each row: the offset from the table to the row's
    /// element 0, and the row's length, which is negative if the row is `null` or not on the device.
    Matrix(ArrayUse),
    /// The slot holds the value before the loop, and after a launch that gives 1, the value after it. The entry gets
    /// the global address of an 8-byte cell that starts as the slot, and folds into it atomically.
    Reduction,
}

impl Parameter {
    pub fn array_use(&self) -> Option<&ArrayUse> {
        match self {
            Self::Array(usage) | Self::Matrix(usage) => Some(usage),
            Self::Scalar | Self::Reduction => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ArrayUse {
    /// `Byte` also stands for `Boolean`: only the size counts.
    pub element: BasicType,
    pub reads: Vec<Index>,
    pub writes: Vec<Index>,
    /// Every iteration that does not abort makes every one of `writes`.
    pub always_writes: bool,
}

/// Which element an access names in the iteration `i`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Index {
    /// `scale * i + offset`, plus the `int` in the scalar parameter with the index `plus`.
    Linear {
        scale: i32,
        offset: i32,
        plus: Option<u16>,
    },
    Any,
}

impl Kernel {
    /// Whether the mutator can follow the record.
    pub fn is_well_formed(&self) -> bool {
        let is_index = |index: &Index| match *index {
            Index::Linear { plus: Some(plus), .. } => self.parameters.get(plus as usize) == Some(&Parameter::Scalar),
            _ => true,
        };
        let is_parameter = |parameter: &Parameter| match parameter {
            Parameter::Array(array) | Parameter::Matrix(array) => {
                !matches!(array.element, BasicType::Reference | BasicType::Void)
                    && array.reads.iter().chain(&array.writes).all(is_index)
            }
            Parameter::Scalar | Parameter::Reduction => true,
        };
        self.parameters.len() <= MAX_PARAMETERS
            && BLOCK_THREADS.is_multiple_of(self.team_threads)
            && !self.ptx.contains('\0')
            && self.parameters.iter().all(is_parameter)
    }
}
