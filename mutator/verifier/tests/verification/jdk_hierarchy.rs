//! A hierarchy that loads the JDK's classes, as one loader would.

use std::collections::HashMap;

use craton_classfile::{ClassFile, ParseOptions, access};
use craton_verifier::{ClassId, Hierarchy};

struct Loaded {
    name: Vec<u8>,
    superclass: Option<ClassId>,
    is_interface: bool,
    /// Access flags by name and descriptor.
    members: HashMap<(Vec<u8>, Vec<u8>), u16>,
}

#[derive(Default)]
pub struct JdkHierarchy {
    classes: Vec<Loaded>,
    by_name: HashMap<Vec<u8>, ClassId>,
    current: usize,
    /// The names that verification of the current class has asked for, in order.
    pub requests: Vec<String>,
}

impl JdkHierarchy {
    /// Makes `class` the current class. An error is the name of a missing class.
    pub fn define(&mut self, class: &ClassFile) -> Result<(), String> {
        self.current = self.by_name.get(class.name).copied().map_or_else(|| self.add(class), Ok)?.0;
        self.requests.clear();
        Ok(())
    }

    fn add(&mut self, class: &ClassFile) -> Result<ClassId, String> {
        let fields = class.fields.iter().map(|field| (field.name, field.descriptor, field.access_flags));
        let methods = class.methods.iter().map(|method| (method.name, method.descriptor, method.access_flags));
        let members =
            fields.chain(methods).map(|(name, descriptor, flags)| ((name.into(), descriptor.into()), flags)).collect();
        let superclass = class.super_name.map(|name| self.find(name)).transpose()?;
        self.classes.push(Loaded { name: class.name.into(), superclass, is_interface: class.is_interface(), members });
        Ok(*self.by_name.entry(class.name.into()).or_insert(ClassId(self.classes.len() - 1)))
    }

    fn find(&mut self, name: &[u8]) -> Result<ClassId, String> {
        if let Some(&known) = self.by_name.get(name) {
            return Ok(known);
        }
        let bytes = craton_test_jdk::class_bytes(name).ok_or_else(|| String::from_utf8_lossy(name))?;
        self.add(&ClassFile::parse(&bytes, ParseOptions::TRUSTED).unwrap())
    }
}

impl Hierarchy for JdkHierarchy {
    type Error = String;

    fn current(&self) -> ClassId {
        ClassId(self.current)
    }

    fn load(&mut self, name: &[u8]) -> Result<ClassId, String> {
        self.requests.push(String::from_utf8_lossy(name).into());
        self.find(name)
    }

    fn name(&self, class: ClassId) -> &[u8] {
        &self.classes[class.0].name
    }

    fn superclass(&self, class: ClassId) -> Option<ClassId> {
        self.classes[class.0].superclass
    }

    fn is_interface(&self, class: ClassId) -> bool {
        self.classes[class.0].is_interface
    }

    fn is_foreign_protected(&self, class: ClassId, name: &[u8], descriptor: &[u8]) -> bool {
        let package = |class| self.name(class).rsplitn(2, |&byte| byte == b'/').nth(1);
        match self.classes[class.0].members.get(&(name.into(), descriptor.into())) {
            Some(flags) => flags & access::PROTECTED != 0 && package(class) != package(self.current()),
            None => self.superclass(class).is_some_and(|above| self.is_foreign_protected(above, name, descriptor)),
        }
    }
}
