//! Initializes a class, by the procedure of JVMS 5.5.

use craton_layout::{Class, ClassFlags, ClassState, Ptr};
use parking_lot::{Condvar, Mutex};

use crate::{Global, Handle, JavaResult, Thread, Thrown, offset};

const INITIALIZER_ERROR: &str = "java/lang/ExceptionInInitializerError";

/// The classes that are being initialized, and by whom.
static INITIALIZING: Mutex<Vec<(Ptr<Class>, &'static Thread)>> = Mutex::new(Vec::new());
static FINISHED: Condvar = Condvar::new();
/// What later attempts give as their cause.
static FAILURES: Mutex<Vec<(Ptr<Class>, Global)>> = Mutex::new(Vec::new());

/// The world is stopped.
pub(super) fn forget_unloaded_failures() {
    FAILURES.lock().extract_if(.., |(class, _)| class.is_unloaded()).for_each(|(_, summary)| summary.release());
}

impl Thread {
    /// On return the class is initialized, or this thread is initializing it.
    #[inline]
    pub fn initialize(&self, class: Ptr<Class>) -> JavaResult<()> {
        if class.is_initialized() { Ok(()) } else { self.scope(|| self.claim_and_initialize(class)) }
    }

    fn claim_and_initialize(&self, class: Ptr<Class>) -> JavaResult<()> {
        self.refuse_if_quiet()?;
        self.link(class)?;
        loop {
            let mut initializing = INITIALIZING.lock();
            match class.state() {
                ClassState::Initialized => return Ok(()),
                ClassState::Failed => {
                    drop(initializing);
                    return Err(self.throw_failed_before(class));
                }
                ClassState::Initializing => {
                    if initializing.iter().any(|&(other, thread)| other == class && std::ptr::eq(thread, self)) {
                        return Ok(());
                    }
                    drop(initializing);
                    self.blocked(|| {
                        FINISHED.wait_while(&mut INITIALIZING.lock(), |_| class.state() == ClassState::Initializing);
                    });
                }
                ClassState::Loaded | ClassState::Linked => {
                    class.set_state(ClassState::Initializing);
                    initializing.push((class, self.immortal()));
                    break;
                }
            }
        }
        let result = self.run_initializers(class).map_err(|thrown| self.record_failure(class, thrown));
        let mut initializing = INITIALIZING.lock();
        initializing.retain(|&(other, _)| other != class);
        class.set_state(if result.is_ok() { ClassState::Initialized } else { ClassState::Failed });
        FINISHED.notify_all();
        result
    }

    fn run_initializers(&self, class: Ptr<Class>) -> JavaResult<()> {
        for field in class.fields.iter().filter(|field| field.constant_value != 0) {
            let value = self.resolve_constant(class, field.constant_value)?;
            self.set_value(Handle::mirror(class), field.offset as usize, field.basic_type, value);
        }
        if !class.is_interface() {
            class.superclass.iter().try_for_each(|&superclass| self.initialize(superclass))?;
            self.initialize_interfaces_with_defaults(class)?;
        }
        let initializer =
            class.methods.pointers().find(|method| method.name == "<clinit>" && method.descriptor == "()V");
        initializer.filter(|method| method.is_static()).map_or(Ok(()), |method| self.call(method, &[]).map(drop))
    }

    fn initialize_interfaces_with_defaults(&self, class: Ptr<Class>) -> JavaResult<()> {
        for &interface in class.interfaces.iter() {
            self.initialize_interfaces_with_defaults(interface)?;
            if interface.flags.contains(ClassFlags::DECLARES_DEFAULTS) {
                self.initialize(interface)?;
            }
        }
        Ok(())
    }

    fn record_failure(&self, class: Ptr<Class>, thrown: Thrown) -> Thrown {
        let exception = self.catch(thrown);
        match self.summarize_failure(exception) {
            Ok(summary) => FAILURES.lock().push((class, Global::new(summary))),
            Err(thrown) => {
                self.catch(thrown);
            }
        }
        if exception.is_instance_of_named("java/lang/Error") {
            return self.throw_object(exception);
        }
        self.throw_with_cause(INITIALIZER_ERROR, None, exception)
    }

    /// A stand-in for the exception, with its text and trace, that keeps none of its objects alive.
    fn summarize_failure(&self, exception: Handle) -> JavaResult<Handle> {
        let detail = self.message_of(exception).map(|message| format!(": {message}")).unwrap_or_default();
        let message = format!("Exception {}{detail} [in thread \"{}\"]", exception.class(), self.name());
        let summary = self.create_exception(INITIALIZER_ERROR, Some(&message), None)?;
        let trace = self.call_virtual("getStackTrace", "()[Ljava/lang/StackTraceElement;", &[exception.into()])?;
        self.set_ref(summary, offset!("java/lang/Throwable", "stackTrace"), trace.handle());
        self.set_ref(summary, offset!("java/lang/Throwable", "backtrace"), None);
        Ok(summary)
    }

    fn throw_failed_before(&self, class: Ptr<Class>) -> Thrown {
        const ERROR: &str = "java/lang/NoClassDefFoundError";
        let message = format!("Could not initialize class {class}");
        let cause = FAILURES.lock().iter().find(|failure| failure.0 == class).map(|failure| failure.1.handle());
        cause.map_or_else(|| self.throw(ERROR, &message), |cause| self.throw_with_cause(ERROR, Some(&message), cause))
    }
}
