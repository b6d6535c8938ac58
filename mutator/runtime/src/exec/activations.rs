//! Lists the methods that a thread is running. Every exception does this, so the walk is one flat loop.
//!
//! Invariant: that of `frames`.

use craton_abi::code::Scope;

use super::frames::{Activation, Anchor, Frame, FrameKind};
use crate::{Thread, continuation};

struct Activations {
    /// The runs of frames that are still to begin.
    anchor: *const Anchor,
    /// The next frame of the current run, if that has not ended.
    sp: Option<usize>,
    /// What is left of an optimized frame.
    scopes: &'static [Scope],
    scope: Option<u32>,
    /// What is left of a continuation's frozen frames and its entry, outermost first.
    frozen: Vec<Activation>,
}

impl Iterator for Activations {
    type Item = Activation;

    #[inline]
    fn next(&mut self) -> Option<Activation> {
        loop {
            if let Some(index) = self.scope {
                let scope = &self.scopes[index as usize];
                self.scope = scope.caller;
                return Some(Activation { method: scope.method, bci: scope.bci.into() });
            }
            if let Some(activation) = self.frozen.pop().or_else(|| self.advance()) {
                return Some(activation);
            }
            if self.sp.is_none() && self.anchor.is_null() {
                return None;
            }
        }
    }
}

impl Activations {
    /// Moves over one frame, or to the next run. It gives the activation of a plain standard frame.
    fn advance(&mut self) -> Option<Activation> {
        let sp = self.sp.take().or_else(|| {
            // SAFETY: an anchor is linked exactly while its call is on the stack.
            let anchor = unsafe { self.anchor.as_ref() }?;
            self.anchor = anchor.previous;
            Some(anchor.calling_sp())
        })?;
        // SAFETY: beneath a frame on the stack lies the address at which it continues.
        let frame = Frame::at(sp, unsafe { *((sp - 8) as *const usize) }, None)?;
        self.sp = Some(frame.end() + 8);
        match frame.kind {
            FrameKind::Optimized(code) => (self.scopes, self.scope) = (&code.tables.scopes, code.site.scope),
            FrameKind::Standard { method, bci, .. } if frame.has_frozen_callees() => {
                self.frozen = frame.frozen_callees();
                self.frozen.push(Activation { method, bci });
                self.frozen.reverse();
            }
            // A call of an abstract method has a frame only in order to throw.
            FrameKind::Standard { method, bci, .. } => {
                return (!method.is_abstract()).then_some(Activation { method, bci });
            }
        }
        None
    }
}

impl Thread {
    /// Those of the current thread, virtual or not: innermost first, with native and inlined methods. The thread is
    /// this one, or is stopped.
    pub fn activations(&self) -> impl Iterator<Item = Activation> {
        let is_virtual = self.carries_virtual_thread();
        self.all_activations().take_while(move |activation| !(is_virtual && continuation::is_entry(&activation.method)))
    }

    /// The same for the platform thread, without those of a virtual thread that it carries.
    pub fn carrier_activations(&self) -> impl Iterator<Item = Activation> {
        let entry = || self.all_activations().position(|activation| continuation::is_entry(&activation.method));
        self.all_activations().skip(self.carries_virtual_thread().then(entry).flatten().unwrap_or(0))
    }

    fn all_activations(&self) -> Activations {
        Activations { anchor: self.anchor.get(), sp: None, scopes: &[], scope: None, frozen: Vec::new() }
    }
}
