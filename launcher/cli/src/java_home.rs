//! The launchers of a Java home that runs on Craton, and the command line of `java` that each stands for.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use crate::class_path::expand_wildcards;
use crate::launch::{self, Launch};
use crate::words::Words;
use crate::{Context, LaunchError};

/// In such a home, a link to the JDK that it stands for.
pub const JDK_LINK: &str = "craton-jdk";

pub struct Launcher {
    name: &'static str,
    /// The module and main class; `None` for `java`.
    main: Option<&'static str>,
    options: &'static [&'static str],
    expands_class_path: bool,
}

const fn tool(name: &'static str, main: &'static str) -> Launcher {
    Launcher { name, main: Some(main), options: &[], expands_class_path: false }
}

const fn class_path_tool(name: &'static str, main: &'static str) -> Launcher {
    Launcher { expands_class_path: true, ..tool(name, main) }
}

const ALL_MODULES: &[&str] = &["--add-modules=ALL-DEFAULT"];

/// The JDK's other launchers stay as they are: they package HotSpot, as `jlink` does, or look into it, as `jhsdb` does.
const LAUNCHERS: &[Launcher] = &[
    Launcher::JAVA,
    tool("jar", "jdk.jartool/sun.tools.jar.Main"),
    tool("jarsigner", "jdk.jartool/sun.security.tools.jarsigner.Main"),
    Launcher { options: ALL_MODULES, ..class_path_tool("javac", "jdk.compiler/com.sun.tools.javac.Main") },
    Launcher { options: ALL_MODULES, ..class_path_tool("javadoc", "jdk.javadoc/jdk.javadoc.internal.tool.Main") },
    class_path_tool("javap", "jdk.jdeps/com.sun.tools.javap.Main"),
    tool("jcmd", "jdk.jcmd/sun.tools.jcmd.JCmd"),
    class_path_tool("jdeprscan", "jdk.jdeps/com.sun.tools.jdeprscan.Main"),
    class_path_tool("jdeps", "jdk.jdeps/com.sun.tools.jdeps.Main"),
    tool("jimage", "jdk.jlink/jdk.tools.jimage.Main"),
    tool("jinfo", "jdk.jcmd/sun.tools.jinfo.JInfo"),
    tool("jmap", "jdk.jcmd/sun.tools.jmap.JMap"),
    class_path_tool("jmod", "jdk.jlink/jdk.tools.jmod.Main"),
    class_path_tool("jnativescan", "jdk.jdeps/com.sun.tools.jnativescan.Main"),
    Launcher { options: ALL_MODULES, ..tool("jrunscript", "java.scripting/com.sun.tools.script.shell.Main") },
    class_path_tool("jshell", "jdk.jshell/jdk.internal.jshell.tool.JShellToolProvider"),
    tool("jstack", "jdk.jcmd/sun.tools.jstack.JStack"),
    tool("jwebserver", "jdk.httpserver/sun.net.httpserver.simpleserver.JWebServer"),
    tool("keytool", "java.base/sun.security.tools.keytool.Main"),
    tool("rmiregistry", "java.rmi/sun.rmi.registry.RegistryImpl"),
    class_path_tool("serialver", "jdk.compiler/sun.tools.serialver.SerialVer"),
];

impl Launcher {
    pub(crate) const JAVA: Launcher = Launcher { name: "java", main: None, options: &[], expands_class_path: false };

    pub fn named(name: &OsStr) -> Option<&'static Launcher> {
        LAUNCHERS.iter().find(|launcher| name == launcher.name)
    }

    pub(crate) fn launch(&self, arguments: Vec<OsString>, context: &mut Context) -> Result<Launch, LaunchError> {
        let class_path = context.text("CLASSPATH");
        match self.main {
            Some(main) => launch::parse(Words::verbatim(self.tool_line(main, arguments, class_path)), None, context),
            None => launch::parse(Words::new(arguments, context)?, class_path, context),
        }
    }

    /// A tool passes `-J<option>` to the VM and the rest to its main class.
    fn tool_line(&self, main: &str, arguments: Vec<OsString>, class_path: Option<String>) -> Vec<OsString> {
        let mut line: Vec<OsString> = self.options.iter().map(OsString::from).collect();
        line.extend(class_path.map(|path| format!("-Denv.class.path={}", expand_wildcards(&path)).into()));
        let mut own = Vec::new();
        for argument in arguments {
            match argument.as_bytes().strip_prefix(b"-J") {
                Some(option) => line.push(OsStr::from_bytes(option).into()),
                None => own.push(if self.expands_class_path { expanded(argument, own.last()) } else { argument }),
            }
        }
        line.extend(["-m".into(), main.into()]);
        // By default `jshell` runs snippets in a second VM that it drives through JDWP, which Craton lacks.
        if self.name == "jshell" && !own.iter().any(|argument| argument.as_bytes().starts_with(b"--execution")) {
            line.push("--execution=local".into());
        }
        line.extend(own);
        line
    }
}

fn expanded(argument: OsString, previous: Option<&OsString>) -> OsString {
    let follows_option = previous.is_some_and(|word| word == "-cp" || word == "-classpath" || word == "--class-path");
    match argument.to_str().map(|text| (text, text.strip_prefix("--class-path="))) {
        Some((path, _)) if follows_option => expand_wildcards(path).into(),
        Some((_, Some(path))) => format!("--class-path={}", expand_wildcards(path)).into(),
        _ => argument,
    }
}
