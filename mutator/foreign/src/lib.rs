//! Downcalls and upcalls of the foreign function API.
//!
//! The class library lowers each call to primitives and says where each one travels. A downcall gets code for
//! that plan, and an upcall follows it on every call.

mod downcall;
mod storage;
mod thunks;
mod upcall;

use craton_native::NativeClass;

pub static NATIVES: &[NativeClass] = &[downcall::ENTRY_POINT, upcall::LINKER, upcall::STUBS];
