import java.util.concurrent.locks.LockSupport;
import support.Show;

/** Each way of blocking shows its state, and ends on an interrupt as the specification says. */
public class Interrupts {
    static final Object LOCK = new Object();

    static void await(Thread thread, Thread.State state) {
        while (thread.getState() != state) Thread.yield();
    }

    static void interrupt(String label, Thread.State state, Show.Action blocking) throws InterruptedException {
        Thread thread = new Thread(() -> {
            Show.run(label, blocking);
            Show.value("  still interrupted", Thread.currentThread().isInterrupted());
        });
        thread.start();
        await(thread, state);
        thread.interrupt();
        thread.join();
    }

    static void park() {
        while (!Thread.currentThread().isInterrupted()) LockSupport.park();
    }

    public static void main(String[] args) throws Exception {
        Thread main = Thread.currentThread();
        interrupt("sleep", Thread.State.TIMED_WAITING, () -> Thread.sleep(100_000));
        interrupt("wait", Thread.State.WAITING, () -> {
            synchronized (LOCK) { LOCK.wait(); }
        });
        interrupt("timed wait", Thread.State.TIMED_WAITING, () -> {
            synchronized (LOCK) { LOCK.wait(100_000); }
        });
        interrupt("join", Thread.State.WAITING, main::join);
        interrupt("park", Thread.State.WAITING, Interrupts::park);

        main.interrupt();
        Show.run("interrupted beforehand", () -> Thread.sleep(100_000));
        LockSupport.unpark(main);
        Show.run("permit given beforehand", LockSupport::park);

        Thread blocked = new Thread(() -> {
            synchronized (LOCK) { Show.value("entered", Thread.interrupted()); }
        });
        Show.value("before start", blocked.getState() + " " + blocked.isAlive());
        synchronized (LOCK) {
            blocked.start();
            await(blocked, Thread.State.BLOCKED);
            blocked.interrupt();
            Show.value("blocked in", blocked.getStackTrace()[0].getFileName());
        }
        blocked.join();
        Show.value(
                "after the end", blocked.getState() + " " + blocked.isAlive() + " " + blocked.getStackTrace().length);
        Show.run("second start", blocked::start);
        Show.value("main",
                main.getName() + " " + main.getThreadGroup().getName() + " " + main.getPriority() + " "
                        + main.isDaemon());
    }
}
