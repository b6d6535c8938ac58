//! The compact stack trace in `Throwable.backtrace`.
//!
//! Invariant: it is an `int[]`: whether the innermost frame was hidden, then a method address and a bci for each
//! frame. If those name classes that can be unloaded, it is an `Object[]` of that array and mirrors that keep them.

use craton_layout::{BasicType, Class, ClassFlags, Method, MethodFlags, Ptr, Shape, root};
use craton_runtime::{Activation, Handle, JavaResult, Thread};

pub struct Backtrace {
    /// The exception came from a frame that `frames` leaves out.
    pub top_is_hidden: bool,
    pub frames: Vec<Activation>,
}

/// Whether stack traces leave the method out.
#[inline]
pub fn is_hidden(method: &Method) -> bool {
    method.flags.contains(MethodFlags::HIDDEN) || method.class.flags.contains(ClassFlags::HIDDEN)
}

impl Backtrace {
    /// Records up to `limit` of the visible `activations`, and counts them.
    pub fn record(
        thread: &'static Thread,
        activations: impl Iterator<Item = Activation>,
        limit: usize,
    ) -> JavaResult<(Handle, usize)> {
        let mut activations = activations.peekable();
        let mut words = smallvec::SmallVec::<[u32; 128]>::new();
        let mut mortal = smallvec::SmallVec::<[Ptr<Class>; 4]>::new();
        words.push(activations.peek().is_some_and(|top| is_hidden(&top.method)).into());
        for frame in activations.filter(|frame| !is_hidden(&frame.method)).take(limit) {
            words.push(frame.method.address());
            words.push(frame.bci);
            // A class that is not hidden keeps all those of its loader.
            let class = frame.method.class;
            if class.is_unloadable() && !mortal.iter().any(|kept| kept.loader == class.loader) {
                mortal.push(class);
            }
        }
        let mut backtrace = thread.new_primitive_array(BasicType::Int, &words)?;
        if !mortal.is_empty() {
            let parts = [backtrace].into_iter().chain(mortal.into_iter().map(Handle::mirror));
            let parts: smallvec::SmallVec<[_; 8]> = parts.map(Some).collect();
            backtrace = thread.new_object_array(root().basic_class(BasicType::Reference), &parts)?;
        }
        Ok((backtrace, words.len() / 2))
    }

    /// `backtrace` is an array that `record` made.
    pub fn read(thread: &Thread, backtrace: Handle) -> Backtrace {
        let is_wrapped = backtrace.class().shape == Shape::ReferenceArray;
        let words = is_wrapped.then(|| thread.element(backtrace, 0)).flatten().unwrap_or(backtrace).to_vec::<u32>();
        let frames = words[1..].chunks_exact(2).filter_map(|pair| {
            // SAFETY: `record` stored the address of a method here, and reflection hides the field.
            Some(Activation { method: unsafe { Ptr::from_address(pair[0]) }?, bci: pair[1] })
        });
        Backtrace { top_is_hidden: words[0] != 0, frames: frames.collect() }
    }
}
