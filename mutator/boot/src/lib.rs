//! Starts the VM and runs the program.

pub fn run(_options: craton_options::VmOptions, _services: craton_link::Services) -> ! {
    eprintln!("Error: booting the class library is not implemented");
    std::process::exit(1)
}
