//! The records of threads: their stack traces, and the roots in their frames.

use std::io::Write;

use craton_layout::ObjRef;
use craton_runtime::{Activation, FrameView, Thread, Value};
use rustc_hash::FxHashSet;

use crate::classes::Classes;
use crate::records::{Bytes, Item, NO_TRACE, Record, Writer};

const UNKNOWN_LINE: i32 = -1;
const NATIVE_LINE: i32 = -3;

/// Those of platform threads and of mounted virtual threads, numbered from 1.
pub struct Stacks {
    stacks: Vec<Stack>,
    roots: FxHashSet<ObjRef>,
}

struct Stack {
    thread: ObjRef,
    frames: Vec<(Activation, Vec<ObjRef>)>,
}

/// The method's name, descriptor and source file.
fn names(Activation { method, .. }: Activation) -> [&'static [u8]; 3] {
    let file = method.version.source_file.map_or(&b"Unknown Source"[..], |file| file.bytes());
    [method.name.bytes(), method.descriptor.bytes(), file]
}

impl Stacks {
    pub fn read(current: &Thread, threads: &[&'static Thread]) -> Stacks {
        let frame = |view: FrameView| {
            let objects = || {
                let variables = current.variables(&view);
                let object = |value| if let Value::Ref(Some(handle)) = value { Some(handle.raw()) } else { None };
                variables.locals.into_iter().chain(variables.operands).filter_map(object).collect()
            };
            (view.activation, current.scope(objects))
        };
        let mut stacks = Vec::new();
        for each in threads {
            if let Some(thread) = ObjRef::from_compressed(each.block.carrier_thread.get()) {
                stacks.push(Stack { thread, frames: each.carrier_views().map(frame).collect() });
            }
            let mounted = ObjRef::from_compressed(each.block.current_thread.get());
            if let Some(thread) = mounted.filter(|_| each.carries_virtual_thread()) {
                stacks.push(Stack { thread, frames: each.views().map(frame).collect() });
            }
        }
        let in_frames = stacks.iter().flat_map(|stack| &stack.frames).flat_map(|frame| frame.1.iter().copied());
        Stacks { roots: in_frames.chain(stacks.iter().map(|stack| stack.thread)).collect(), stacks }
    }

    pub fn holds(&self, object: ObjRef) -> bool {
        self.roots.contains(&object)
    }

    fn activations(&self) -> impl Iterator<Item = Activation> {
        self.stacks.iter().flat_map(|stack| &stack.frames).map(|frame| frame.0)
    }

    pub fn write_names(&self, writer: &mut Writer<impl Write>) {
        self.activations().flat_map(names).for_each(|name| _ = writer.name(name));
    }

    pub fn write_traces(&self, writer: &mut Writer<impl Write>, classes: &Classes) {
        for (frame @ Activation { method, bci }, id) in self.activations().zip(1..) {
            let line =
                if method.is_native() { NATIVE_LINE } else { method.line_at(bci).map_or(UNKNOWN_LINE, i32::from) };
            let [name, descriptor, file] = names(frame).map(|name| writer.name(name));
            let (class, mut body) = (classes.serial_of(method.class.mirror()).unwrap_or(0), Bytes::default());
            writer.record(Record::Frame, body.id(id).id(name).id(descriptor).id(file).u32(class).u32(line as u32));
        }
        writer.record(Record::Trace, Bytes::default().u32(NO_TRACE).u32(0).u32(0));
        let mut ids = 1..;
        for (stack, serial) in self.stacks.iter().zip(1..) {
            let mut body = Bytes::default();
            body.u32(NO_TRACE + serial).u32(serial).u32(stack.frames.len() as u32);
            ids.by_ref().take(stack.frames.len()).for_each(|id| _ = body.id(id));
            writer.record(Record::Trace, &body);
        }
    }

    pub fn write_roots(&self, writer: &mut Writer<impl Write>) {
        for (stack, serial) in self.stacks.iter().zip(1..) {
            writer.item(Item::ThreadRoot).object(Some(stack.thread)).u32(serial).u32(NO_TRACE + serial);
            for ((_, objects), depth) in stack.frames.iter().zip(0..) {
                objects.iter().for_each(|&it| _ = writer.item(Item::FrameRoot).object(Some(it)).u32(serial).u32(depth));
            }
        }
    }
}
