//! Starts and ends the threads that have a `java.lang.Thread`.

use std::sync::OnceLock;

use craton_layout::ObjRef;
use parking_lot::Condvar;

use super::{CURRENT, STACK_RESERVE_BYTES, Status, THREAD_COUNTS, Thread, safepoint};
use crate::{Global, Handle, JavaResult, Value, offset, to_stderr, vm};

const THREAD: &str = "java/lang/Thread";
const HOLDER: &str = "java/lang/Thread$FieldHolder";
const GROUP: &str = "java/lang/ThreadGroup";
const GROUP_AND_NAME: &str = "(Ljava/lang/ThreadGroup;Ljava/lang/String;)V";
/// Smaller requests, which `Thread`'s constructor calls a hint, are raised to this.
const MIN_STACK_BYTES: u64 = 64 << 10;

static NON_DAEMON_ENDED: Condvar = Condvar::new();
/// The `system` and `main` thread groups.
static GROUPS: OnceLock<(Global, Global)> = OnceLock::new();

impl Thread {
    /// A builder of OS threads that can run Java code to a depth of `stack_bytes`.
    pub fn os_thread(name: &str, stack_bytes: u64) -> std::thread::Builder {
        let bytes = (stack_bytes.max(MIN_STACK_BYTES) as usize).saturating_add(STACK_RESERVE_BYTES).min(1 << 40);
        std::thread::Builder::new().name(name.replace('\0', "")).stack_size(bytes)
    }

    /// Makes the first two thread groups, and this thread the Java thread `main`.
    pub fn become_main(&self) -> JavaResult<()> {
        let system = self.construct(GROUP, "()V", &[])?;
        let arguments = [system.into(), self.new_string("main")?.into(), Value::Int(10), false.into()];
        let main = self.construct(GROUP, "(Ljava/lang/ThreadGroup;Ljava/lang/String;IZ)V", &arguments)?;
        GROUPS.get_or_init(|| (Global::new(system), Global::new(main)));
        self.attach_java(Some("main"), None, false)
    }

    /// Gives this attached thread a `java.lang.Thread`, by default in the `main` group.
    pub fn attach_java(&self, name: Option<&str>, group: Option<Handle>, daemon: bool) -> JavaResult<()> {
        let object = self.new_instance(self.boot_class(THREAD)?)?;
        self.bind(object);
        let group = group.or(GROUPS.get().map(|groups| groups.1.handle()));
        match name {
            Some(name) => {
                self.call_constructor(object, GROUP_AND_NAME, &[group.into(), self.new_string(name)?.into()])?
            }
            None => self.call_constructor(
                object,
                "(Ljava/lang/ThreadGroup;Ljava/lang/Runnable;)V",
                &[group.into(), Value::NULL],
            )?,
        }
        self.holder(object).set(offset!(HOLDER, "daemon"), u8::from(daemon));
        self.count_in(object);
        Ok(())
    }

    fn bind(&self, object: Handle) {
        self.block.current_thread.set(object.raw().compressed());
        self.block.carrier_thread.set(object.raw().compressed());
        object.set(offset!(THREAD, "eetop"), std::ptr::from_ref(self) as u64);
    }

    fn holder(&self, thread: Handle) -> Handle {
        self.get_ref(thread, offset!(THREAD, "holder")).expect("a platform thread has a holder")
    }

    fn is_daemon(&self, thread: Handle) -> bool {
        self.get_ref(thread, offset!(THREAD, "holder"))
            .is_none_or(|holder| holder.get::<u8>(offset!(HOLDER, "daemon")) != 0)
    }

    fn count_in(&self, thread: Handle) {
        self.set_status_of(thread, Status::Runnable);
        THREAD_COUNTS.lock().add(1, self.is_daemon(thread));
    }

    fn count_out(&self, thread: Handle) {
        THREAD_COUNTS.lock().add(-1, self.is_daemon(thread));
        NON_DAEMON_ENDED.notify_all();
    }

    pub fn start_thread(&self, object: Handle) -> JavaResult<()> {
        self.start(object, |thread| {
            if let Err(thrown) = thread.call_virtual("run", "()V", &[thread.java_thread().into()]) {
                thread.report_uncaught(thread.catch(thrown));
            }
        })
    }

    /// Runs `body` on a new daemon thread of the `system` group.
    pub fn spawn_java(&self, name: &str, body: impl FnOnce(&'static Thread) + Send + 'static) -> JavaResult<()> {
        let group = GROUPS.get().map(|groups| groups.0.handle());
        let object = self.construct(THREAD, GROUP_AND_NAME, &[group.into(), self.new_string(name)?.into()])?;
        self.holder(object).set(offset!(HOLDER, "daemon"), 1u8);
        self.start(object, body)
    }

    fn start(&self, object: Handle, body: impl FnOnce(&'static Thread) + Send + 'static) -> JavaResult<()> {
        let requested = u64::try_from(self.holder(object).get::<i64>(offset!(HOLDER, "stackSize"))).unwrap_or(0);
        let stack_bytes = if requested == 0 { vm().options.thread_stack_size() } else { requested };
        let name = self.get_ref(object, offset!(THREAD, "name")).map(Handle::string).unwrap_or_default();
        let message = "unable to create native thread: possibly out of memory or process/resource limits reached";
        let refuse = || self.throw("java/lang/OutOfMemoryError", message);
        let child = self.blocked(Thread::register).ok_or_else(refuse)?;
        child.bind(object);
        self.count_in(object);
        let run = move || {
            child.adopt_os_thread();
            body(child);
            child.detach();
        };
        if self.blocked(|| Thread::os_thread(&name, stack_bytes).spawn(run)).is_ok() {
            return Ok(());
        }
        object.set(offset!(THREAD, "eetop"), 0u64);
        self.set_status_of(object, Status::Terminated);
        self.count_out(object);
        self.blocked(|| child.unregister());
        Err(refuse())
    }

    /// Hands an exception that ends this thread to its handler.
    pub fn report_uncaught(&self, exception: Handle) {
        let arguments = [self.java_thread().into(), exception.into()];
        if let Err(thrown) = self.call_virtual("dispatchUncaughtException", "(Ljava/lang/Throwable;)V", &arguments) {
            let class = self.catch(thrown).class();
            to_stderr!("\nException: {class} thrown from the UncaughtExceptionHandler in thread \"{}\"", self.name());
        }
    }

    pub(crate) fn name(&self) -> String {
        let name = self.java_thread().and_then(|thread| self.get_ref(thread, offset!(THREAD, "name")));
        name.map(Handle::string).unwrap_or_default()
    }

    /// Ends this thread's `java.lang.Thread`, if it has one, and wakes those that join it.
    pub fn end_java_thread(&self) {
        let Some(object) = self.java_thread() else { return };
        self.take_pending();
        let exit = self.boot_class(THREAD).map(|class| class.methods.pointers().find(|method| method.name == "exit"));
        if let Ok(Some(exit)) = exit {
            // Like HotSpot, ignore a failure to clean up.
            let _ = self.call(exit, &[object.into()]);
        }
        self.take_pending();
        self.release_all_locks();
        self.monitor_enter(object);
        self.set_status_of(object, Status::Terminated);
        object.set(offset!(THREAD, "eetop"), 0u64);
        self.count_out(object);
        self.notify(object, true).and_then(|()| self.monitor_exit(object)).expect("the thread holds the lock");
        self.block.current_thread.set(0);
        self.block.carrier_thread.set(0);
    }

    /// Undoes `attach`, on the thread itself, which is running.
    pub fn detach(&self) {
        self.end_java_thread();
        self.enter_safe();
        CURRENT.set(None);
        self.immortal().unregister();
    }

    /// Waits until at most `left` threads are not daemons.
    pub fn wait_for_non_daemons(&self, left: i32) {
        self.blocked(|| {
            NON_DAEMON_ENDED.wait_while(&mut THREAD_COUNTS.lock(), |counts| counts.live - counts.daemons > left);
        });
    }

    /// The `java.lang.Thread`s that are alive.
    pub fn all_threads(&self) -> Vec<Handle> {
        let threads = self.blocked(|| safepoint::THREADS.lock());
        let object = |thread: &&Thread| self.handle(ObjRef::from_compressed(thread.block.carrier_thread.get()));
        let is_constructed = |&object: &Handle| self.get_ref(object, offset!(THREAD, "name")).is_some();
        threads.iter().filter_map(object).filter(is_constructed).collect()
    }
}
