//! The class library's questions about optional features of the VM.

use craton_native::{NativeClass, natives};
use craton_runtime::{Handle, Thread, vm};

/// No class data archive is in use or being written, so nothing comes from one.
pub const CDS: NativeClass = natives!("jdk/internal/misc/CDS" {
    "getCDSConfigStatus" => |_: &Thread| 0i32,
    "getRandomSeedForDumping" => |_: &Thread| 0i64,
    "initializeFromArchive" => |_: &Thread, _: Option<Handle>| (),
    "needsClassInitBarrier0" => |_: &Thread, _: Option<Handle>| false,
});

pub const PREVIEW: NativeClass = natives!("jdk/internal/misc/PreviewFeatures" {
    "isPreviewEnabled" => |_: &Thread| vm().options.enable_preview,
});

pub const FOREIGN_LINKER_SUPPORT: NativeClass = natives!("jdk/internal/vm/ForeignLinkerSupport" {
    "isSupported0" => |_: &Thread| true,
});
