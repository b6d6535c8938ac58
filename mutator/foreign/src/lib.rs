//! Downcalls and upcalls of the foreign function API.
//!
//! The class library lowers each call to primitives and says where each one travels. A "stub" here is that plan,
//! which is followed on every call.

mod downcall;
mod storage;
mod thunks;
mod upcall;

use craton_native::NativeClass;

pub static NATIVES: &[NativeClass] = &[downcall::ENTRY_POINT, downcall::LINKER, upcall::LINKER, upcall::STUBS];
