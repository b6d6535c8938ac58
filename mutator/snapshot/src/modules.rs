//! The boot layer in the image: its `Module` objects, the three built-in loaders, and their records in the metadata.
//!
//! The class library takes them from three static fields if those are set. A run whose options change the layer clears
//! the fields, and the library then builds a layer of its own.

use std::sync::atomic::Ordering::Relaxed;

use craton_layout::{BasicType, ObjRef, Symbol, Table, root};
use craton_options::VmOptions;
use craton_runtime::{Handle, JavaResult, Thread, offset};

const ARCHIVES: [(&str, &str); 3] = [
    ("java/lang/Module$ArchivedData", "archivedData"),
    ("jdk/internal/loader/ArchivedClassLoaders", "archivedClassLoaders"),
    ("jdk/internal/module/ArchivedBootLayer", "archivedBootLayer"),
];

/// Has the built-in loaders drop their class paths and caches.
pub fn reset_loaders(thread: &Thread) -> JavaResult<()> {
    const LOADERS: &str = "jdk/internal/loader/ClassLoaders";
    let statics = Handle::mirror(thread.boot_class(LOADERS)?);
    for field in [offset!(LOADERS, "BOOT_LOADER"), offset!(LOADERS, "PLATFORM_LOADER"), offset!(LOADERS, "APP_LOADER")]
    {
        let loader = thread.non_null(thread.get_ref(statics, field))?;
        let (name, descriptor) = (Symbol::intern("resetArchivedStates"), Symbol::intern("()V"));
        for method in loader.class().lineage().filter_map(|class| class.method(name, descriptor)) {
            thread.call(method, &[loader.into()])?;
        }
    }
    Ok(())
}

/// Each run makes the boot loader's unnamed module anew.
pub fn forget_unnamed_module() {
    let unnamed = root().basic_class(BasicType::Reference).loader.unnamed_module.get();
    unnamed.inspect(|module| module.object.store(0, Relaxed));
}

pub fn has_default_layer(options: &VmOptions) -> bool {
    !options.properties.iter().any(|(key, _)| key.starts_with("jdk.module.") || key == "java.system.class.loader")
}

/// `objects` are the loaders and modules, as compressed references.
pub fn adopt_layer(thread: &Thread, objects: &[u32]) {
    for &object in objects {
        thread.scope(|| {
            thread.handle(ObjRef::from_compressed(object)).map(|object| thread.adopt_loader_or_module(object))
        });
    }
}

/// Leaves the boot loader as it is before the module system starts, with only the packages of `java.base`.
pub fn drop_layer(thread: &Thread) {
    for (class, name) in ARCHIVES {
        let field = root().boot_class(class).and_then(|class| class.field(name));
        field.inspect(|field| thread.set_ref(Handle::mirror(field.class), field.offset, None));
    }
    let object = root().basic_class(BasicType::Reference);
    let (loader, java_base) = (object.loader, object.module());
    // SAFETY: no other thread exists that reads the loader.
    let all = std::mem::take::<Table<_>>(&mut unsafe { loader.unpublished() }.packages);
    loader.packages.reserve(all.entries().count());
    for package in all.entries().filter(|package| package.module.get() == Some(java_base)) {
        package.exported_to.clear();
        package.exported_to_all.store(false, Relaxed);
        package.exported_to_all_unnamed.store(false, Relaxed);
        loader.packages.insert(package.name.key(), package);
    }
    java_base.object.store(0, Relaxed);
    // The field is stable, so compiled code could keep the image's module after the run has made its own.
    for class in root().classes() {
        thread.set_ref(Handle::mirror(class), offset!("java/lang/Class", "module"), None);
    }
    java_base.reads.clear();
    java_base.reads_all_unnamed.store(false, Relaxed);
}
