//! Lowers the module options to the `jdk.module.*` properties that `ModuleBootstrap` reads.

use craton_options::VmOptions;

use crate::LaunchError;

const PREFIX: &str = "jdk.module.";

/// Each option with its property. A property that ends in a dot is numbered, once for each use of the option.
const PROPERTIES: [(&str, &str); 10] = [
    ("--module-path", "path"),
    ("--upgrade-module-path", "upgrade.path"),
    ("--limit-modules", "limitmods"),
    ("--illegal-native-access", "illegal.native.access"),
    ("--add-modules", "addmods."),
    ("--add-exports", "addexports."),
    ("--add-opens", "addopens."),
    ("--add-reads", "addreads."),
    ("--patch-module", "patch."),
    ("--enable-native-access", "enable.native.access."),
];

/// Applies `name=value`, and tells whether `name` is a module option.
pub fn apply(options: &mut VmOptions, name: &str, value: &str) -> Result<bool, LaunchError> {
    let Some((_, property)) = PROPERTIES.iter().find(|(option, _)| *option == name) else { return Ok(false) };
    if name == "--patch-module" && !value.contains('=') {
        return Err(LaunchError::option("Missing '=' in --patch-module specification"));
    }
    set(options, property, value);
    Ok(true)
}

pub fn add_module(options: &mut VmOptions, module: &str) {
    set(options, "addmods.", module);
}

fn set(options: &mut VmOptions, property: &str, value: &str) {
    let mut key = format!("{PREFIX}{property}");
    if property.ends_with('.') {
        key += &options.properties.iter().filter(|(name, _)| name.starts_with(&key)).count().to_string();
    }
    options.set_property(key, value);
}

/// Whether only a module option may set the property `key`.
pub fn is_reserved(key: &str) -> bool {
    let Some(rest) = key.strip_prefix(PREFIX) else { return false };
    PROPERTIES.iter().any(|(_, property)| rest.starts_with(property.trim_end_matches('.')))
}
