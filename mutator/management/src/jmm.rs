//! The `jmm.h` function table, which `libmanagement.so` wants when it loads. Only the natives that have no Rust
//! implementation reach it.

use craton_native::unsupported;

const VERSION: i32 = 0x2004_0000;
const SLOTS: usize = 41;
const GET_VERSION_SLOT: usize = 2;

type Function = extern "C" fn() -> usize;

extern "C" fn version() -> usize {
    VERSION as usize
}

extern "C" fn absent() -> usize {
    unsupported("this management operation")
}

#[unsafe(no_mangle)]
extern "C" fn JVM_GetManagement(wanted: i32) -> Option<&'static [Function; SLOTS]> {
    static TABLE: [Function; SLOTS] = {
        let mut table = [absent as Function; SLOTS];
        table[GET_VERSION_SLOT] = version;
        table
    };
    (wanted == VERSION).then_some(&TABLE)
}
