//! The settings for running loops on a GPU.

use std::path::PathBuf;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum GpuMode {
    #[default]
    Off,
    /// `--gpu`.
    WhereItPays,
    /// `--gpu=always`.
    Always,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct GpuOptions {
    pub mode: GpuMode,
    /// `--gpu` was given, and the launcher has found no driver.
    pub lacks_driver: bool,
    /// `--print-gpu-decisions`.
    pub print_decisions: bool,
    /// `--dump-ptx=DIR`.
    pub ptx_folder: Option<PathBuf>,
}

impl GpuOptions {
    /// Whether the compiler looks for kernels, be it only to report them.
    pub fn finds_kernels(&self) -> bool {
        self.mode != GpuMode::Off && !self.lacks_driver || self.print_decisions || self.ptx_folder.is_some()
    }
}
