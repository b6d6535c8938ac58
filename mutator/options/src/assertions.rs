//! The `-ea`, `-da`, `-esa` and `-dsa` settings.
//!
//! Invariant: the most specific rule decides (class, then the nearest package, then the default), and among equally
//! specific rules the last one given.

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AssertionRule {
    /// A class or package name with dots; the unnamed package is the empty string.
    pub name: String,
    pub enabled: bool,
}

/// `classes`, `packages` and `user_default` are the fields of `java.lang.AssertionStatusDirectives`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Assertions {
    /// The default for classes that a class loader defines.
    pub user_default: bool,
    /// The default for classes of the boot loader.
    pub system_default: bool,
    /// In command-line order.
    pub classes: Vec<AssertionRule>,
    /// In command-line order. A rule covers subpackages too.
    pub packages: Vec<AssertionRule>,
}

impl Assertions {
    /// Adds the rule of `-ea:target` or `-da:target`, where `target` is a class, or a package followed by `...`.
    pub fn add_rule(&mut self, target: &str, enabled: bool) {
        let (rules, name) = match target.strip_suffix("...") {
            Some(package) => (&mut self.packages, package),
            None => (&mut self.classes, target),
        };
        rules.push(AssertionRule { name: name.replace('/', "."), enabled });
    }

    /// The answer of `JVM_DesiredAssertionStatus` for a class, named with dots or slashes.
    pub fn enabled_for(&self, class_name: &str, is_boot_class: bool) -> bool {
        let default = if is_boot_class { self.system_default } else { self.user_default };
        if self.classes.is_empty() && self.packages.is_empty() {
            return default;
        }
        let class = class_name.replace('/', ".");
        let package_rule = || match class.contains('.') {
            true => class.rmatch_indices('.').find_map(|(end, _)| last_rule(&self.packages, &class[..end])),
            false => last_rule(&self.packages, ""),
        };
        last_rule(&self.classes, &class).or_else(package_rule).unwrap_or(default)
    }
}

fn last_rule(rules: &[AssertionRule], name: &str) -> Option<bool> {
    rules.iter().rfind(|rule| rule.name == name).map(|rule| rule.enabled)
}

#[cfg(test)]
mod tests {
    use super::Assertions;

    #[test]
    fn the_most_specific_and_then_the_last_rule_decides() {
        let mut assertions = Assertions::default();
        for (target, enabled) in [("a.b.Kept", true), ("a...", false), ("a...", true), ("a.b...", false), ("...", true)]
        {
            assertions.add_rule(target, enabled);
        }
        for (class, expected) in
            [("a/b/Kept", true), ("a.b.c.Deep", false), ("a.Top", true), ("ab.Other", false), ("Unnamed", true)]
        {
            assert_eq!(assertions.enabled_for(class, false), expected, "{class}");
        }
    }
}
