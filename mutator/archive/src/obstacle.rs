//! What keeps saved code from being installed, in a form that is cheap to look at again.
//!
//! Invariant: an obstacle only decides when the premises are checked again, never whether they hold.

use craton_layout::{Class, ClassState, Ptr};

use crate::miss::Miss;
use crate::roster::{ClassId, Roster};

#[derive(Clone, Copy)]
pub enum Obstacle {
    Absent(ClassId),
    /// The class has yet to reach the state.
    Early(Ptr<Class>, ClassState),
    /// The pool entry has only these bits of `Use`. It may also become able to be resolved quietly.
    Unready {
        class: Ptr<Class>,
        index: u16,
        ready: u8,
    },
    /// The program may yet remove the reason.
    Passing(Miss),
    /// The code is of no use in this run.
    Lasting(Miss),
}

impl From<Miss> for Obstacle {
    fn from(miss: Miss) -> Obstacle {
        Obstacle::Lasting(miss)
    }
}

impl Obstacle {
    pub fn miss(self) -> Miss {
        match self {
            Obstacle::Absent(_) => Miss::ClassNotLoaded,
            Obstacle::Early(..) => Miss::ClassNotInitialized,
            Obstacle::Unready { .. } => Miss::Unresolved,
            Obstacle::Passing(miss) | Obstacle::Lasting(miss) => miss,
        }
    }

    /// No single word shows that some obstacles have gone. Those count as gone if `is_thorough`.
    pub fn may_be_gone(self, roster: &Roster, is_thorough: bool) -> bool {
        match self {
            Obstacle::Absent(id) => roster.find(id).is_some(),
            Obstacle::Early(class, state) => class.state() >= state,
            Obstacle::Unready { class, index, ready } => is_thorough || ready_bits(class, index) != ready,
            Obstacle::Passing(_) | Obstacle::Lasting(_) => is_thorough,
        }
    }

    /// It must not be looked at again, as the memory of the class will be reused.
    pub fn names_unloaded_class(self) -> bool {
        matches!(self, Obstacle::Early(class, _) | Obstacle::Unready { class, .. } if class.is_unloaded())
    }
}

pub fn ready_bits(class: Ptr<Class>, index: u16) -> u8 {
    class.pool.resolved(index).ready.load(std::sync::atomic::Ordering::Acquire)
}
