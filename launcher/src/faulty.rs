//! The launcher under a second name, so that the build with fault injection never takes the place of `craton`.

#[path = "main.rs"]
mod launcher;

fn main() -> std::process::ExitCode {
    launcher::main()
}
