//! Starts a VM from the image.
//!
//! Invariant: every block has been checked before any is put in place, so a VM has the whole image or none of it.

use craton_cache::{CacheFile, Section};
use craton_layout::{Class, Method, ObjRef, Ptr, Symbol, root};
use craton_options::LogTopics;
use craton_runtime::{Handle, JavaResult, Thread, offset, to_stderr, vm};
use memmap2::MmapMut;

use crate::image::{self, INDEX, Index, OBJECTS, REGIONS, region_key};
use crate::{modules, overlay, policy};

struct Image {
    index: Index,
    objects: MmapMut,
    regions: Vec<(usize, MmapMut)>,
}

/// Whether there was an image that this VM can use. No class has been loaded yet.
pub fn restore(thread: &'static Thread) -> JavaResult<bool> {
    let Some(file) = vm().cache.as_ref().and_then(|cache| cache.boot_file()) else { return Ok(false) };
    let image = policy::check_options(&vm().options).and_then(|()| read(file));
    if vm().log(LogTopics::CACHE) {
        match &image {
            Ok(_) => to_stderr!("[cache] starting from the boot snapshot"),
            Err(reason) => to_stderr!("[cache] not using the boot snapshot: {reason}"),
        }
    }
    let Ok(image) = image else { return Ok(false) };
    install(thread, image)?;
    if vm().log(LogTopics::CLASS) {
        let classes: Vec<Ptr<Class>> = root().classes().filter(|class| !class.bytes.is_empty()).collect();
        classes.iter().rev().for_each(|class| to_stderr!("[class] {class} source: the boot snapshot"));
    }
    Ok(true)
}

/// Brings the classes of a restored image up to date with this process. Natives can be called by now.
pub fn resume(thread: &Thread) -> JavaResult<()> {
    for (class, name) in policy::RUN_AGAIN {
        let method = thread.boot_class(class)?.method(Symbol::intern(name), Symbol::intern("()V"));
        method.map(|method| thread.call(method, &[])).transpose()?;
    }
    Ok(())
}

/// Does what remains of the initializer of `Locale`, once the system properties exist.
pub fn set_default_locale(thread: &Thread) -> JavaResult<()> {
    const LOCALE: &str = "java/util/Locale";
    let locale = thread.call_static(LOCALE, "initDefault", "()Ljava/util/Locale;", &[])?.handle();
    thread.set_ref(Handle::mirror(thread.boot_class(LOCALE)?), offset!(LOCALE, "defaultLocale"), locale);
    Ok(())
}

fn read(file: &CacheFile) -> Result<Image, &'static str> {
    const DAMAGED: &str = "it is damaged";
    if !file.has_any(Section::Snapshot) {
        return Err("none could be made of this JDK");
    }
    let index = file.get(Section::Snapshot, INDEX).and_then(|bytes| postcard::from_bytes::<Index>(&bytes).ok());
    let index = index.ok_or(DAMAGED)?;
    if index.code_identity != vm().entry_identity().0 {
        return Err("it was made for another processor");
    }
    let map = |key| file.map(Section::Snapshot, key).ok_or(DAMAGED);
    let regions = REGIONS.iter().map(|&(start, ..)| Ok((start, map(region_key(start))?))).collect::<Result<_, _>>()?;
    Ok(Image { index, objects: map(OBJECTS)?, regions })
}

/// The built-in loaders come from the image, so nothing else initializes their classes, which declares them parallel
/// capable.
pub fn register_loaders(thread: &'static Thread) -> JavaResult<()> {
    ["Platform", "App"].iter().try_for_each(|kind| {
        thread.initialize(thread.boot_class(&format!("jdk/internal/loader/ClassLoaders${kind}ClassLoader"))?)
    })
}

fn install(thread: &Thread, Image { index, objects, regions }: Image) -> JavaResult<()> {
    for (start, pages) in regions {
        // SAFETY: no class has been loaded yet, and the pages were saved from there.
        unsafe { overlay::lay(start, pages) }.expect("a mapping can be moved over another");
    }
    vm().services.prepare_with(overlay::share);
    // SAFETY: nothing has been allocated yet, and the objects were laid out for the start of the old space.
    unsafe { vm().heap.adopt_image(&objects, index.object_words.iter().map(|&words| 8 * words as usize)) };
    // SAFETY: the index lists methods of the metadata that is now in place.
    index.methods_with_stubs.iter().for_each(|&method| _ = vm().adopt_method(unsafe { image::at::<Method>(method) }));
    if modules::has_default_layer(&vm().options) {
        modules::adopt_layer(thread, &index.loaders_and_modules);
    } else {
        modules::drop_layer(thread);
    }
    let mut strings = index.interned_strings.iter().map(|&string| ObjRef::from_compressed(string));
    strings.try_for_each(|string| thread.scope(|| thread.intern(thread.non_null(thread.handle(string))?).map(drop)))
}
