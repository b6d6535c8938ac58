//! A refusal to launch, as `java` would word it and on the streams where `java` would print it.

use std::fmt::Display;

const NO_VM: &str =
    "Error: Could not create the Java Virtual Machine.\nError: A fatal exception has occurred. Program will exit.\n";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LaunchError {
    pub stdout: String,
    pub stderr: String,
    pub status: u8,
}

impl LaunchError {
    /// A fault in the shape of the command line.
    pub(crate) fn launcher(message: impl Display) -> Self {
        Self { stdout: String::new(), stderr: format!("{message}\n"), status: 1 }
    }

    /// A fault in one VM option.
    pub(crate) fn option(message: impl Display) -> Self {
        Self { stdout: String::new(), stderr: format!("{message}\n{NO_VM}"), status: 1 }
    }

    /// A fault in one VM option that HotSpot explains on standard output.
    pub(crate) fn option_on_stdout(message: impl Display) -> Self {
        Self { stdout: format!("{message}\n"), stderr: NO_VM.into(), status: 1 }
    }

    /// Options that are well formed, but with which no VM can start.
    pub(crate) fn initialization(message: impl Display) -> Self {
        let stdout = format!("Error occurred during initialization of VM\n{message}\n");
        Self { stdout, stderr: String::new(), status: 1 }
    }

    /// An option that asks for a part of HotSpot which Craton lacks.
    pub(crate) fn absent(option: &str, feature: &str) -> Self {
        Self::option(format!("{option} needs {feature}, which Craton does not have"))
    }
}
