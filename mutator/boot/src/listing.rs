//! What `jps` and `jcmd -l` show of this VM.

use craton_options::VmOptions;

pub struct Listing {
    command: String,
    vm_arguments: String,
    is_attachable: bool,
}

impl Listing {
    pub fn of(options: &VmOptions) -> Option<Listing> {
        (options.diagnostics.is_listed() && !options.makes_boot_snapshot).then(|| Listing {
            command: options.property("sun.java.command").unwrap_or_default().to_owned(),
            vm_arguments: options.input_arguments.join(" "),
            is_attachable: !options.disable_attach,
        })
    }

    /// The program runs all the same where `/tmp` is read-only.
    pub fn publish(self) {
        let _ = craton_perfdata::publish(&[
            ("sun.rt.javaCommand", &self.command),
            ("java.rt.vmArgs", &self.vm_arguments),
            ("sun.rt.jvmCapabilities", if self.is_attachable { "1" } else { "0" }),
            ("java.rt.vmFlags", ""),
        ]);
    }
}
