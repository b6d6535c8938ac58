//! Finds a class by name through a loader (JVMS 5.3.1 to 5.3.3).

use std::borrow::Cow;
use std::sync::atomic::Ordering;

use craton_classfile::mutf8;
use craton_layout::{BasicType, Class, Loader, LoaderKind, Module, Ptr, Symbol, root};
use craton_linker::{MirrorLayout, package_name};

use super::modules::{self, boot_loader, java_base};
use super::{Definition, definition, mirrors};
use crate::{Handle, JavaResult, Thread, class, offset, vm};

const MAX_DIMENSIONS: usize = 255;

/// The named module of the boot loader that a class would be in.
fn boot_module_of(name: &[u8]) -> Option<Ptr<Module>> {
    let package = Symbol::find(package_name(name)).and_then(|package| boot_loader().find_package(package));
    package.and_then(|package| package.module.get()).filter(|module| module.name.is_some())
}

impl Thread {
    pub fn boot_class(&self, name: &str) -> JavaResult<Ptr<Class>> {
        self.resolve_class(boot_loader(), name.as_bytes())
    }

    /// Loads a class that must exist, or throws `NoClassDefFoundError`.
    pub fn resolve_class(&self, loader: Ptr<Loader>, name: &[u8]) -> JavaResult<Ptr<Class>> {
        const ERROR: &str = "java/lang/NoClassDefFoundError";
        match self.load_class(loader, name) {
            Ok(class) => class.ok_or_else(|| self.throw(ERROR, mutf8::to_str(name))),
            Err(thrown) => {
                let cause = self.catch_only(thrown, "java/lang/ClassNotFoundException")?;
                Err(self.throw_with_cause(ERROR, Some(&mutf8::to_str(name)), cause))
            }
        }
    }

    /// The class of a field descriptor, or of `V`.
    pub fn class_of_descriptor(&self, loader: Ptr<Loader>, descriptor: &[u8]) -> JavaResult<Ptr<Class>> {
        match descriptor {
            [b'L', name @ .., b';'] => self.resolve_class(loader, name),
            &[letter] if let Some(primitive) = BasicType::from_letter(letter) => Ok(root().basic_class(primitive)),
            array => self.resolve_class(loader, array),
        }
    }

    /// `name` is internal, or an array's descriptor. Loaders other than the boot loader throw instead of giving `None`.
    pub fn load_class(&self, loader: Ptr<Loader>, name: &[u8]) -> JavaResult<Option<Ptr<Class>>> {
        if name.starts_with(b"[") {
            return self.load_array_class(loader, name);
        }
        if let Some(class) = Symbol::find(name).and_then(|name| loader.find_class(name)) {
            return Ok(Some(class));
        }
        self.scope(|| self.find_and_record(loader, name))
    }

    fn find_and_record(&self, loader: Ptr<Loader>, name: &[u8]) -> JavaResult<Option<Ptr<Class>>> {
        let found = match loader.kind {
            LoaderKind::Boot => self.load_boot_class(name),
            // The built-in loaders would only pass such a name on.
            LoaderKind::Platform | LoaderKind::Application
                if boot_module_of(name).is_some()
                    && let Some(class) = self.load_class(boot_loader(), name)? =>
            {
                Ok(Some(class))
            }
            _ => self.ask_loader(loader, name),
        }?;
        found.map(|class| self.record_initiated(loader, class)).transpose()
    }

    fn load_array_class(&self, loader: Ptr<Loader>, name: &[u8]) -> JavaResult<Option<Ptr<Class>>> {
        let dimensions = name.iter().take_while(|&&byte| byte == b'[').count();
        let base = match &name[dimensions..] {
            _ if dimensions > MAX_DIMENSIONS => None,
            [b'L', base @ .., b';'] if !base.starts_with(b"[") => self.load_class(loader, base)?,
            &[letter] => BasicType::from_letter(letter)
                .filter(|&element| !matches!(element, BasicType::Reference | BasicType::Void))
                .map(|primitive| root().basic_class(primitive)),
            _ => None,
        };
        base.map(|base| (0..dimensions).try_fold(base, |element, _| self.array_class(element))).transpose()
    }

    fn ask_loader(&self, loader: Ptr<Loader>, name: &[u8]) -> JavaResult<Option<Ptr<Class>>> {
        self.refuse_if_quiet()?;
        let object = self.loader_object(loader).expect("only the boot loader has no object");
        let dotted: Vec<u8> = name.iter().map(|&byte| if byte == b'/' { b'.' } else { byte }).collect();
        let arguments = [object.into(), self.new_string_mutf8(&dotted)?.into()];
        let is_parallel = self.get_ref(object, offset!("java/lang/ClassLoader", "parallelLockMap")).is_some();
        let load = || self.call_virtual("loadClass", "(Ljava/lang/String;)Ljava/lang/Class;", &arguments);
        let mirror = self.synchronized((!is_parallel).then_some(object), load)?.handle();
        Ok(mirror.map(Handle::as_class).filter(|class| class.name.bytes() == name && !class.is_primitive()))
    }

    /// Runs `work` while holding the lock of `object`, if there is one.
    pub(crate) fn synchronized<T>(&self, object: Option<Handle>, work: impl FnOnce() -> T) -> T {
        object.inspect(|&object| self.monitor_enter(object));
        let result = work();
        object.map(|object| self.try_unlock(object));
        result
    }

    fn load_boot_class(&self, name: &[u8]) -> JavaResult<Option<Ptr<Class>>> {
        self.refuse_if_quiet()?;
        // Until `java.base` is defined, nothing says which packages it has.
        let early = || Some(java_base()).filter(|module| module.object.load(Ordering::Acquire) == 0);
        let mut found = None;
        if let Some(module) = boot_module_of(name).or_else(early) {
            let module_name = module.name.map(|name| name.to_string()).unwrap_or_default();
            let bytes = vm().image.find_class(&module_name, name);
            let bytes = bytes.map_err(|error| self.throw("java/lang/InternalError", error))?;
            if let Some(bytes) = bytes {
                modules::package(boot_loader(), Symbol::intern(package_name(name)), Some(module));
                found = Some((bytes, format!("jrt:/{module_name}")));
            }
        } else {
            found = self.find_appended(name)?.map(|bytes| (Cow::Owned(bytes), "the boot class path".to_owned()));
        }
        let Some((bytes, source)) = found else { return Ok(None) };
        let (loader, name, source) = (boot_loader(), Some(name), Some(source.as_str()));
        self.define_or_find(&Definition { bytes: &bytes, loader, name, protection_domain: None, source, hidden: None })
            .map(Some)
    }

    /// Reads a class file from `-Xbootclasspath/a` through the class library, which knows jars.
    fn find_appended(&self, name: &[u8]) -> JavaResult<Option<Vec<u8>>> {
        let ask_agents = || vm().layers.agents.find_boot_class(self.immortal(), name);
        if vm().options.boot_class_path_append.is_empty() {
            return ask_agents();
        }
        // The search itself loads classes, all of them in named modules.
        let resource = self.new_string_mutf8(&[name, b".class"].concat())?;
        let find = "(Ljava/lang/String;)Ljava/net/URL;";
        let url = self.call_static("jdk/internal/loader/BootLoader", "findResource", find, &[resource.into()])?;
        if url.handle().is_none() {
            return ask_agents();
        }
        let stream = self.call_virtual("openStream", "()Ljava/io/InputStream;", &[url])?;
        let bytes = self.call_virtual("readAllBytes", "()[B", &[stream])?;
        self.call_virtual("close", "()V", &[stream])?;
        Ok(bytes.handle().map(Handle::to_vec))
    }

    pub fn array_class(&self, element: Ptr<Class>) -> JavaResult<Ptr<Class>> {
        if let Some(known) = element.array_class.get() {
            return Ok(known);
        }
        let (parent, others) = craton_linker::direct_supertypes(element);
        parent.into_iter().chain(others).try_for_each(|supertype| self.array_class(supertype).map(drop))?;
        let interfaces = [class!(self, "java/lang/Cloneable")?, class!(self, "java/io/Serializable")?];
        let class = craton_linker::build_array_class(element, interfaces);
        // The one reference keeps the next dimension alive.
        let layout = MirrorLayout { references: 1, extra_bytes: 8 };
        self.scope(|| self.create_mirror(class, layout, mirrors::array_modifiers(element)))?;
        let winner = element.array_class.get_or_set(class);
        if winner == class {
            definition::enlist(class);
            self.tie_to_class(element, class);
        }
        Ok(winner)
    }
}
