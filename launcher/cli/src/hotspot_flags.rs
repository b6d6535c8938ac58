//! Tells HotSpot 25's `-XX` flags from misspelt ones, and parses their values.
//!
//! `hotspot_flags.txt` lists the names that `java -XX:+PrintFlagsFinal` prints with both unlock flags, under headings
//! of the form `[type category]`.

use crate::LaunchError;
use crate::number::{parse_signed, parse_unsigned};

const TABLE: &str = include_str!("hotspot_flags.txt");

/// Flags that HotSpot ignores with a warning, and the release that removed each.
const REMOVED: [(&str, u32); 9] = [
    ("DumpSharedSpaces", 19),
    ("DynamicDumpSharedSpaces", 19),
    ("RequireSharedSpaces", 19),
    ("UseSharedSpaces", 19),
    ("MetaspaceReclaimPolicy", 21),
    ("ZGenerational", 24),
    ("PerfDataSamplingInterval", 25),
    ("UseLinuxPosixThreadCPUClocks", 25),
    ("ZMarkStackSpaceLimit", 25),
];

/// How many single-character edits a misspelt name may be from the one that is suggested.
const SUGGESTION_DISTANCE: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value {
    Switch(bool),
    Signed(i64),
    Unsigned(u64),
    Real(f64),
    Text,
}

pub struct Flag<'a> {
    pub name: &'a str,
    /// The argument without `-XX:` and its sign, as messages quote it.
    setting: &'a str,
    sign: Option<bool>,
}

/// A row of the table.
#[derive(Clone, Copy)]
pub struct Declaration {
    name: &'static str,
    kind: &'static str,
    category: &'static str,
}

fn declarations() -> impl Iterator<Item = Declaration> {
    TABLE.split('[').filter_map(|section| section.split_once(']')).flat_map(|(heading, names)| {
        let (kind, category) = heading.split_once(' ').unwrap_or_default();
        names.split_ascii_whitespace().map(move |name| Declaration { name, kind, category })
    })
}

impl Declaration {
    /// The flag that has to precede this one, if any.
    pub fn key(self) -> Option<&'static str> {
        match self.category {
            "diagnostic" => Some("UnlockDiagnosticVMOptions"),
            "experimental" => Some("UnlockExperimentalVMOptions"),
            _ => None,
        }
        .filter(|&key| key != self.name)
    }
}

impl<'a> Flag<'a> {
    /// `text` is what follows `-XX:`.
    pub fn new(text: &'a str) -> Self {
        let setting = text.strip_prefix(['+', '-']).unwrap_or(text);
        let sign = (setting.len() < text.len()).then(|| text.starts_with('+'));
        Self { name: setting.split_once('=').map_or(setting, |(name, _)| name), setting, sign }
    }

    pub fn declaration(&self) -> Option<Declaration> {
        declarations().find(|declaration| declaration.name == self.name)
    }

    pub fn removed_in(&self) -> Option<u32> {
        REMOVED.iter().find(|(name, _)| *name == self.name).map(|&(_, release)| release)
    }

    /// What follows the `=`.
    pub fn text(&self) -> Option<&'a str> {
        self.setting.split_once('=').map(|(_, text)| text)
    }

    pub fn value(&self, declaration: Declaration) -> Result<Value, LaunchError> {
        let text = self.text();
        let value = match (declaration.kind, self.sign) {
            ("switch", Some(enabled)) => text.is_none().then_some(Value::Switch(enabled)),
            ("switch", None) => return Err(self.refuse("Missing +/- setting for VM option")),
            (_, Some(_)) => return Err(self.refuse("Unexpected +/- setting in VM option")),
            ("signed", _) => text.and_then(parse_signed).map(Value::Signed),
            ("unsigned", _) => text.and_then(parse_unsigned).map(Value::Unsigned),
            ("real", _) => {
                text.and_then(|text| text.parse().ok()).filter(|real: &f64| real.is_finite()).map(Value::Real)
            }
            _ => text.map(|_| Value::Text),
        };
        value.ok_or_else(|| self.refuse("Improperly specified VM option"))
    }

    /// The error for a value that has the right type, but is refused for `reason`.
    pub fn improper(&self, reason: &str) -> LaunchError {
        self.refuse(&format!("{reason}\nImproperly specified VM option"))
    }

    pub fn locked(&self, Declaration { name, category, .. }: Declaration, key: &str) -> LaunchError {
        self.improper(&format!(
            "Error: VM option '{name}' is {category} and must be enabled via -XX:+{key}.\n\
             Error: The unlock option must precede '{name}'."
        ))
    }

    pub fn unrecognized(&self) -> LaunchError {
        let distance = |declaration: &Declaration| edit_distance(self.name.as_bytes(), declaration.name.as_bytes());
        let nearest = declarations().filter(|declaration| declaration.key().is_none()).min_by_key(distance);
        let hint = match nearest.filter(|nearest| distance(nearest) <= SUGGESTION_DISTANCE.min(self.name.len() / 3)) {
            Some(Declaration { name, kind: "switch", .. }) => format!("\nDid you mean '(+/-){name}'?"),
            Some(Declaration { name, .. }) => format!("\nDid you mean '{name}=<value>'?"),
            None => String::new(),
        };
        LaunchError::option(format!("Unrecognized VM option '{}'{hint}", self.setting))
    }

    fn refuse(&self, complaint: &str) -> LaunchError {
        LaunchError::option(format!("{complaint} '{}'", self.setting))
    }
}

/// The Levenshtein distance, ignoring case.
fn edit_distance(a: &[u8], b: &[u8]) -> usize {
    let mut row: Vec<usize> = (0..=b.len()).collect();
    for (i, from) in a.iter().enumerate() {
        let mut diagonal = std::mem::replace(&mut row[0], i + 1);
        for (j, to) in b.iter().enumerate() {
            let distance = (diagonal + usize::from(!from.eq_ignore_ascii_case(to))).min(row[j].min(row[j + 1]) + 1);
            diagonal = std::mem::replace(&mut row[j + 1], distance);
        }
    }
    row[b.len()]
}
