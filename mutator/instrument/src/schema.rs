//! What a redefinition may not change, checked in HotSpot's order and reported in its words.

use std::collections::HashMap;

use craton_classfile::{ClassFile, Indices, access};

/// The end of the message that refuses `new` in place of `old`.
pub fn forbidden_change(old: &ClassFile<'_>, new: &ClassFile<'_>) -> Option<&'static str> {
    let (old_methods, new_methods) = (methods(old), methods(new));
    let has_other_flags = |(key, flags)| new_methods.get(key).is_some_and(|new_flags| new_flags != flags);
    let checks = [
        (supertypes(old) != supertypes(new), "change superclass or interfaces"),
        (old.access_flags != new.access_flags, "change the class modifiers"),
        (relatives(old) != relatives(new) || components(old) != components(new), CHANGED_ATTRIBUTE),
        (fields(old) != fields(new), "change the schema (add/remove fields)"),
        (old_methods.iter().any(has_other_flags), "change method modifiers"),
        (new_methods.keys().any(|key| !old_methods.contains_key(key)), "add a method"),
        (new_methods.len() < old_methods.len(), "delete a method"),
    ];
    checks.into_iter().find(|check| check.0).map(|check| check.1)
}

const CHANGED_ATTRIBUTE: &str = "change the class NestHost, NestMembers, Record, or PermittedSubclasses attribute";

type Name<'a> = &'a [u8];
/// A name and a descriptor.
type Member<'a> = (Name<'a>, Name<'a>);

fn supertypes<'a>(file: &ClassFile<'a>) -> Vec<Name<'a>> {
    file.super_name.into_iter().chain(file.interfaces().map(|index| file.pool.class_name(index))).collect()
}

/// The nest host, the nest members and the permitted subclasses, whose order does not matter.
fn relatives<'a>(file: &ClassFile<'a>) -> (Option<Name<'a>>, [Vec<Name<'a>>; 2]) {
    let sorted = |indices: Indices<'a>| {
        let mut names: Vec<_> = indices.map(|index| file.pool.class_name(index)).collect();
        names.sort_unstable();
        names
    };
    let host = file.nest_host().map(|index| file.pool.class_name(index));
    (host, [file.nest_members(), file.permitted_subclasses().unwrap_or_default()].map(sorted))
}

fn components<'a>(file: &ClassFile<'a>) -> Option<Vec<(Member<'a>, Option<Name<'a>>)>> {
    let components = file.record_components()?.into_iter();
    Some(components.map(|it| ((it.name, it.descriptor), it.attributes.signature(&file.pool))).collect())
}

fn fields<'a>(file: &ClassFile<'a>) -> Vec<(Member<'a>, u16)> {
    file.fields.iter().map(|field| ((field.name, field.descriptor), field.access_flags)).collect()
}

/// A method may become native, or cease to be.
fn methods<'a>(file: &ClassFile<'a>) -> HashMap<Member<'a>, u16> {
    file.methods.iter().map(|it| ((it.name, it.descriptor), it.access_flags & !access::NATIVE)).collect()
}
