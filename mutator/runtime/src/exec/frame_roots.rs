//! Finds the references in a stopped thread's frames.

use craton_abi::code::Location;
use craton_abi::{PoolKinds, frame, method_code};
use craton_bytecode::{Instruction, MethodDescriptor, ReferenceMaps, Slot, decode};
use craton_layout::object::REFERENCE_SHIFT;
use craton_layout::{Bci, Kind, Method, Ptr};
use parking_lot::Mutex;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::frames::{Frame, FrameKind, Optimized};
use crate::Thread;

type MapCache = FxHashMap<Ptr<Method>, ReferenceMaps>;
static MAPS: Mutex<MapCache> = Mutex::new(FxHashMap::with_hasher(FxBuildHasher));

impl Thread {
    pub(crate) fn visit_frames(&self, visit: &mut dyn FnMut(&mut u32)) {
        let mut maps = MAPS.lock();
        for frame in self.frames() {
            let mut visit_offset = |offset: u32| visit_narrow(frame.slot(offset), visit);
            match frame.kind {
                FrameKind::Standard { method, .. } if method.code.is_empty() => {
                    visit_arguments(&method, &mut visit_offset)
                }
                FrameKind::Standard { method, bci, .. } => {
                    visit_standard(&frame, method, bci, &mut maps, &mut visit_offset)
                }
                FrameKind::Optimized(optimized) => visit_optimized(&frame, optimized, visit),
            }
        }
    }
}

fn visit_narrow(place: *mut u32, visit: &mut dyn FnMut(&mut u32)) {
    // SAFETY: the place is in a frame or register save area of a stopped thread.
    let reference = unsafe { &mut *place };
    if *reference != 0 {
        visit(reference);
    }
}

fn visit_arguments(method: &Method, visit_offset: &mut impl FnMut(u32)) {
    let parameters =
        MethodDescriptor::parse(method.descriptor.bytes()).into_iter().flat_map(|parsed| parsed.parameters());
    let mut slot = 0;
    for kind in
        (!method.is_static()).then_some(Kind::Reference).into_iter().chain(parameters.map(|parameter| parameter.kind))
    {
        if kind == Kind::Reference {
            visit_offset(frame::local(slot));
        }
        slot += kind.slots() as u32;
    }
}

fn visit_standard(
    frame: &Frame,
    method: Ptr<Method>,
    bci: Bci,
    cache: &mut MapCache,
    visit_offset: &mut impl FnMut(u32),
) {
    let offset = |slot| match slot {
        Slot::Local(index) => frame::local(index as u32),
        Slot::Stack(index) => frame::operand(method.max_locals, index as u32),
    };
    let maps = cache.entry(method).or_insert_with(|| {
        ReferenceMaps::new(&method_code(&method), &PoolKinds(method.class.pool))
            .unwrap_or_else(|error| panic!("{method}: {error}"))
    });
    // SAFETY: the slot is inside the frame.
    let map = maps.at(bci, |slot| unsafe { *frame.slot(offset(slot)) });
    let map = map.unwrap_or_else(|| panic!("{method} has no reference map at bci {bci}"));
    let passed = match (frame.registers, decode(&method.code, bci).map(|at| at.instruction)) {
        (None, Ok(Instruction::Invoke(_, index))) => {
            method.class.pool.resolved(index).argument_slots.load(std::sync::atomic::Ordering::Relaxed).into()
        }
        _ => 0,
    };
    let operands = map.stack().take_while(|&index| index + passed < map.stack_depth());
    map.locals().map(Slot::Local).chain(operands.map(Slot::Stack)).for_each(|slot| visit_offset(offset(slot)));
    if method.is_synchronized() {
        visit_offset(frame::LOCK);
    }
}

fn visit_optimized(frame: &Frame, Optimized { maps, site, .. }: Optimized, visit: &mut dyn FnMut(&mut u32)) {
    for &location in &maps.references[site.references.start as usize..site.references.end as usize] {
        let place: *mut u64 = match location {
            Location::Stack(word) | Location::WideStack(word) => frame.slot(8 * u32::from(word)),
            Location::Register(number) | Location::WideRegister(number) => {
                let registers = frame.registers.expect("registers survive only runtime calls");
                // SAFETY: the save area stays on the stack during the call.
                unsafe { &raw mut (*registers).general[usize::from(number)] }
            }
        };
        if matches!(location, Location::Stack(_) | Location::Register(_)) {
            visit_narrow(place.cast(), visit);
        } else {
            // SAFETY: the place belongs to a stopped thread.
            let address = unsafe { &mut *place };
            let mut reference = (*address >> REFERENCE_SHIFT) as u32;
            visit_narrow(&mut reference, visit);
            *address = u64::from(reference) << REFERENCE_SHIFT;
        }
    }
}
