//! The words of a command line: `JDK_JAVA_OPTIONS` and then the arguments, with `@files` expanded.
//!
//! Invariant: a file is expanded only when the parser reaches it, so the program's own arguments never are.

use std::collections::VecDeque;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use crate::argument_file::{split_file, split_variable};
use crate::{Context, LaunchError};

pub const VARIABLE: &str = "JDK_JAVA_OPTIONS";

pub struct Word {
    pub raw: OsString,
    pub from_variable: bool,
    /// The `@file` argument that the word came from.
    pub file: Option<String>,
}

impl Word {
    pub fn text(&self) -> String {
        self.raw.to_string_lossy().into_owned()
    }
}

pub struct Words {
    pending: VecDeque<Word>,
    pub expand_files: bool,
}

impl Words {
    /// For the JDK's tools, whose launchers read neither the variable nor files.
    pub fn verbatim(arguments: Vec<OsString>) -> Self {
        let pending = arguments.into_iter().map(|raw| Word { raw, from_variable: false, file: None }).collect();
        Self { pending, expand_files: false }
    }

    pub fn new(arguments: Vec<OsString>, context: &mut Context) -> Result<Self, LaunchError> {
        let mut pending = VecDeque::new();
        if let Some(text) = context.text(VARIABLE) {
            context.notices.push(format!("NOTE: Picked up {VARIABLE}: {text}"));
            let unmatched =
                || LaunchError::launcher(format!("Error: Unmatched quote in environment variable {VARIABLE}"));
            let words = split_variable(&text).ok_or_else(unmatched)?;
            pending.extend(words.into_iter().map(|word| Word { raw: word.into(), from_variable: true, file: None }));
        }
        pending.extend(Self::verbatim(arguments).pending);
        Ok(Self { pending, expand_files: true })
    }

    pub fn next(&mut self) -> Result<Option<Word>, LaunchError> {
        while let Some(mut word) = self.pending.pop_front() {
            match word.raw.as_bytes() {
                _ if !self.expand_files || word.file.is_some() => {}
                [b'@', escaped @ ..] if escaped.starts_with(b"@") => word.raw = OsStr::from_bytes(escaped).into(),
                [b'@', path @ ..] if !path.is_empty() => {
                    for bytes in split_file(&read(OsStr::from_bytes(path))?).into_iter().rev() {
                        let raw = OsString::from_vec(bytes);
                        self.pending.push_front(Word {
                            raw,
                            from_variable: word.from_variable,
                            file: Some(word.text()),
                        });
                    }
                    continue;
                }
                _ => {}
            }
            return Ok(Some(word));
        }
        Ok(None)
    }

    pub fn into_program_arguments(self) -> Vec<OsString> {
        self.pending.into_iter().map(|word| word.raw).collect()
    }
}

fn read(path: &OsStr) -> Result<Vec<u8>, LaunchError> {
    let name = path.display();
    let mut file = File::open(path).map_err(|_| LaunchError::launcher(format!("Error: could not open `{name}'")))?;
    let mut text = Vec::new();
    file.read_to_end(&mut text).map_err(|_| LaunchError::launcher(format!("Error: Failed to read {name}")))?;
    Ok(text)
}
