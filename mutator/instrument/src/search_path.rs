//! The jars and folders that agents add to the boot and system loaders.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use craton_runtime::{Global, Handle, JavaResult, Thread};
use parking_lot::Mutex;

/// Open `JarFile`s.
static BOOT_JARS: Mutex<Vec<Global>> = Mutex::new(Vec::new());
static BOOT_FOLDERS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

pub fn open_jar(thread: &'static Thread, path: Handle) -> JavaResult<Handle> {
    thread.construct("java/util/jar/JarFile", "(Ljava/lang/String;Z)V", &[path.into(), false.into()])
}

pub fn append_to_system(thread: &'static Thread, path: Handle) -> JavaResult<()> {
    let loader =
        thread.call_static("java/lang/ClassLoader", "getSystemClassLoader", "()Ljava/lang/ClassLoader;", &[])?;
    thread
        .call_virtual("appendToClassPathForInstrumentation", "(Ljava/lang/String;)V", &[loader, path.into()])
        .map(drop)
}

pub fn append_to_boot(thread: &'static Thread, path: Handle) -> JavaResult<()> {
    let jar = Global::new(open_jar(thread, path)?);
    BOOT_JARS.lock().push(jar);
    Ok(())
}

pub fn append_folder_to_boot(folder: PathBuf) {
    BOOT_FOLDERS.lock().push(folder);
}

pub fn find_boot_class(thread: &'static Thread, name: &[u8]) -> JavaResult<Option<Vec<u8>>> {
    let file_name = [name, b".class"].concat();
    let jars = BOOT_JARS.lock().clone();
    for jar in jars.into_iter().map(|jar| jar.handle().into()) {
        let file_name = thread.new_string_mutf8(&file_name)?;
        let entry = thread.call_virtual(
            "getEntry",
            "(Ljava/lang/String;)Ljava/util/zip/ZipEntry;",
            &[jar, file_name.into()],
        )?;
        if entry.handle().is_some() {
            let stream = thread.call_virtual(
                "getInputStream",
                "(Ljava/util/zip/ZipEntry;)Ljava/io/InputStream;",
                &[jar, entry],
            )?;
            let bytes = thread.call_virtual("readAllBytes", "()[B", &[stream])?;
            thread.call_virtual("close", "()V", &[stream])?;
            return Ok(bytes.handle().map(Handle::to_vec));
        }
    }
    Ok(BOOT_FOLDERS.lock().iter().find_map(|folder| std::fs::read(folder.join(OsStr::from_bytes(&file_name))).ok()))
}
