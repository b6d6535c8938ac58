//! Allocation, the nursery and the mutator's side of major cycles.
#![allow(unused_variables, clippy::missing_safety_doc)]
mod world;
use craton_abi::thread::HeapLocal;
use craton_layout::{Class, ObjRef, Ptr};
use std::{io, os::fd::BorrowedFd};
pub use world::{Cause, HeapConfig, World};
#[derive(Clone, Copy, Debug)]
pub struct Usage {
    pub used: u64,
    pub committed: u64,
    pub max: u64,
}
#[derive(Clone, Debug, Default, serde::Serialize)]
pub struct Stats {
    pub minor_cycles: u64,
    pub major_cycles: u64,
    pub background_slices: u64,
}
pub struct Heap;
impl Heap {
    pub fn new(
        config: HeapConfig,
        services: craton_link::Services,
        metadata: BorrowedFd<'static>,
        wake: Box<dyn Fn() + Send + Sync>,
    ) -> io::Result<&'static Heap> {
        unimplemented!()
    }
    pub fn allocate(&self, local: &HeapLocal, class: Ptr<Class>, size: usize, length: u32) -> Option<ObjRef> {
        unimplemented!()
    }
    pub fn allocate_pinned(&self, local: &HeapLocal, class: Ptr<Class>, size: usize) -> Option<ObjRef> {
        unimplemented!()
    }
    pub fn collect(&self, cause: Cause, world: &mut dyn World) {
        unimplemented!()
    }
    pub fn cycles(&self) -> u64 {
        unimplemented!()
    }
    pub fn retire(&self, local: &HeapLocal) {
        unimplemented!()
    }
    pub fn attach(&self, local: &HeapLocal) {
        unimplemented!()
    }
    pub fn flush_log(&self, local: &HeapLocal) {
        unimplemented!()
    }
    pub fn pin(&self, object: ObjRef) -> bool {
        unimplemented!()
    }
    pub fn unpin(&self, object: ObjRef) {
        unimplemented!()
    }
    pub fn usage(&self) -> Usage {
        unimplemented!()
    }
    pub fn stats(&self) -> Stats {
        unimplemented!()
    }
}
pub unsafe fn before_overwrite(local: &HeapLocal, slot: *const u32) {
    unimplemented!()
}
pub fn after_store(slot: *const u32) {
    unimplemented!()
}
pub fn keep_alive(local: &HeapLocal, object: ObjRef) {
    unimplemented!()
}
pub unsafe fn copy_references(local: &HeapLocal, to: *mut u32, from: *const u32, count: usize) {
    unimplemented!()
}
pub fn is_young(object: ObjRef) -> bool {
    unimplemented!()
}
