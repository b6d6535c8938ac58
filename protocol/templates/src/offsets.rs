//! Where generated code finds the parts of threads, frames and metadata, and which registers it keeps for itself.

use std::mem::offset_of;

use craton_abi::frame;
use craton_abi::registers::{RSP, THREAD};
use craton_abi::thread::{HeapLocal, ThreadBlock};
use craton_layout::address_map::METHOD_STATE_DELTA;
use craton_layout::{Class, Method, MethodState, Resolved, SecondarySlot};

use crate::assembler::{Address, Register};

pub const R8: Register = 8;
pub const R11: Register = 11;
pub const R12: Register = 12;
pub const R13: Register = 13;
pub const R14: Register = 14;

macro_rules! offsets {
    ($module:ident of $record:ident { $($name:ident = $field:ident,)* }) => {
        pub mod $module {
            $(pub const $name: u32 = std::mem::offset_of!(super::$record, $field) as u32;)*
        }
    };
}

offsets!(class of Class {
    SHAPE = shape,
    ELEMENT_TYPE = element_type,
    ELEMENT_SHIFT = element_shift,
    ALLOCATION_SIZE = allocation_size,
    MIRROR = mirror,
    CHECK_OFFSET = check_offset,
    SECONDARIES = secondaries,
    SECONDARY_MASK = secondary_mask,
    SECONDARY_HASH = secondary_hash,
    ELEMENT = element,
    ARRAY_CLASS = array_class,
    SUPERCLASS = superclass,
    ACCESS = access,
    FLAGS = flags,
});

offsets!(secondary of SecondarySlot {
    CLASS = class,
    METHODS = methods,
});

offsets!(method of Method {
    CLASS = class,
    CODE = code,
    RESOLVED = resolved,
    FRAME_SIZE = frame_size,
    MAX_LOCALS = max_locals,
    ACCESS = access,
    TABLE_OFFSET = table_offset,
    ARGUMENT_SLOTS = argument_slots,
    RESULT = result,
    FLOAT_ARGUMENTS = float_arguments,
});

offsets!(resolved of Resolved {
    READY = ready,
    KIND = kind,
    ARGUMENT_SLOTS = argument_slots,
    RESULT = result,
    TARGET = target,
    DATA = data,
});

/// From a `Method`.
pub const ENTRY: u32 = (METHOD_STATE_DELTA + offset_of!(MethodState, entry)) as u32;
pub const REPLACEMENT: u32 = (METHOD_STATE_DELTA + offset_of!(MethodState, replacement)) as u32;
pub const COUNTDOWN: u32 = (METHOD_STATE_DELTA + offset_of!(MethodState, countdown)) as u32;

const fn in_thread(offset: usize) -> Address {
    Address::at(THREAD, offset as u32)
}

const fn in_heap(offset: usize) -> Address {
    in_thread(offset_of!(ThreadBlock, heap) + offset)
}

pub const STACK_LIMIT: Address = in_thread(offset_of!(ThreadBlock, stack_limit));
pub const STACK_FLOOR: Address = in_thread(offset_of!(ThreadBlock, stack_floor));
pub const CURRENT_THREAD: Address = in_thread(offset_of!(ThreadBlock, current_thread));
pub const CARRIER_THREAD: Address = in_thread(offset_of!(ThreadBlock, carrier_thread));
pub const SCOPED_VALUE_CACHE: Address = in_thread(offset_of!(ThreadBlock, scoped_value_cache));
pub const LOCK_TOP: Address = in_thread(offset_of!(ThreadBlock, lock_top));
pub const LOCK_STACK: Address = in_thread(offset_of!(ThreadBlock, lock_stack));
pub const RESULT: Address = in_thread(offset_of!(ThreadBlock, result));
pub const RESUME: Address = in_thread(offset_of!(ThreadBlock, resume));
pub const HEAP_TOP: Address = in_heap(offset_of!(HeapLocal, top));
pub const HEAP_END: Address = in_heap(offset_of!(HeapLocal, end));
pub const LOG_TOP: Address = in_heap(offset_of!(HeapLocal, log_top));
pub const LOG_END: Address = in_heap(offset_of!(HeapLocal, log_end));
pub const MARKING: Address = in_heap(offset_of!(HeapLocal, marking));

pub const fn runtime_argument(index: usize) -> Address {
    in_thread(offset_of!(ThreadBlock, arguments) + 8 * index)
}

pub const fn overflow_argument(slot: usize) -> Address {
    in_thread(offset_of!(ThreadBlock, overflow_arguments) + 8 * slot)
}

pub const FRAME_METHOD: Address = Address::at(RSP, frame::METHOD);
pub const FRAME_POSITION: Address = Address::at(RSP, frame::POSITION);
pub const FRAME_STACK_TOP: Address = Address::at(RSP, frame::STACK_TOP);
pub const FRAME_LOCK: Address = Address::at(RSP, frame::LOCK);

pub const fn local(index: u16) -> Address {
    Address::at(RSP, frame::local(index as u32))
}

/// A frame up to this size fits well beneath the stack's floor, so it is filled before the stack is checked.
pub const SMALL_FRAME_BYTES: u32 = 4096;
