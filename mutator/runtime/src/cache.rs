//! Opens the cache, under a key that covers everything on which all of its blocks depend.

use std::ffi::OsString;
use std::path::{self, Path};
use std::{fs, io};

use craton_cache::{Folder, Key, Role, Session, build_identity};
use craton_jimage::Image;
use craton_options::{LaunchMode, LogTopics, TierMode, VmOptions};

use crate::to_stderr;

macro_rules! processor_features {
    ($($feature:tt)*) => { [$(u8::from(is_x86_feature_detected!($feature))),*] };
}

/// `None` if the cache is off or cannot be used.
pub(crate) fn open(options: &VmOptions, image: &Image) -> Option<Session> {
    let log = |what: &str, reason: &dyn std::fmt::Display| {
        if options.log.contains(LogTopics::CACHE) {
            to_stderr!("[cache] not using {what}: {reason}");
        }
    };
    let path = options.cache_folder.as_ref()?;
    let opened = Folder::open_or_create(path).and_then(|folder| Ok((folder, platform(options, image)?)));
    let (folder, platform) = opened.map_err(|error| log(&path.to_string_lossy(), &error)).ok()?;
    let role = if options.makes_boot_snapshot {
        Role::Snapshot { label: format!("the boot snapshot of {}", options.jdk_home.display()) }
    } else {
        Role::Application { label: application(options), snapshot_command: snapshot_command(options) }
    };
    Some(Session::open(folder, platform, role, |what, damage| log(what, &damage)))
}

fn platform(options: &VmOptions, image: &Image) -> io::Result<Key> {
    let build = build_identity().ok_or_else(|| io::Error::other("this executable has no build ID"))?;
    let processor = processor_features!("aes" "avx512bw" "avx512dq" "avx512f" "avx512vl" "pclmulqdq" "sha");
    let release = fs::read(options.jdk_home.join("release"))?;
    let (stamp, index) = image.identity();
    let home = options.jdk_home.as_os_str().as_encoded_bytes();
    let key = Key::of(&[&build.bytes(), &processor, home, &release, &stamp, index]);
    Ok(flags(options).fold(key, |key, flag| key.and(flag.as_bytes())))
}

/// The options that change how classes are built or which code is generated. Each set of them has its own files.
fn flags(options: &VmOptions) -> impl Iterator<Item = &'static str> {
    let flags = [
        (options.tiers == TierMode::Interpreter, "-Xint"),
        (options.tiers == TierMode::Baseline, "-XX:TieredStopAtLevel=1"),
        (options.tiers == TierMode::Eager, "-Xcomp"),
        (options.avoid_avx512, "-XX:UseAVX=2"),
        (options.avoid_avx, "-XX:UseAVX=0"),
        (options.disable_finalization, "--finalization=disabled"),
        (options.skip_verification, "-Xverify:none"),
        (options.enable_preview, "--enable-preview"),
        (options.gpu.finds_kernels(), "--print-gpu-decisions"),
    ];
    flags.into_iter().filter_map(|(is_set, flag)| is_set.then_some(flag))
}

fn snapshot_command(options: &VmOptions) -> Vec<OsString> {
    let fixed = ["run".into(), "--make-boot-snapshot".into(), "--jdk".into(), options.jdk_home.clone().into()];
    fixed.into_iter().chain(flags(options).map(OsString::from)).chain(["-version".into()]).collect()
}

/// What tells one application's file from another's. It only has to be stable: blocks are validated by content.
fn application(options: &VmOptions) -> String {
    let absolute = |path: &Path| path::absolute(path).unwrap_or_default().display().to_string();
    let Some(program) = &options.program else { return "the launcher's reports".to_owned() };
    match program.mode {
        LaunchMode::Jar => absolute(Path::new(&program.what)),
        LaunchMode::Module | LaunchMode::Source => program.what.clone(),
        // Many programs have a `Main`. The names of jars change with their versions, so those are left out.
        LaunchMode::Class => {
            let first = options.property("java.class.path").and_then(|path| path.split(':').next()).unwrap_or_default();
            let folder = if first.ends_with(".jar") { Path::new(first).parent() } else { Some(Path::new(first)) };
            format!("{} in {}", program.what, absolute(&Path::new(".").join(folder.unwrap_or(Path::new("")))))
        }
    }
}
