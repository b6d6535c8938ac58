// options: -XX:HeapDumpPath=given -XX:-StackTraceInThrowable
// gc-stress: 9973
import com.sun.management.HotSpotDiagnosticMXBean;
import java.lang.management.*;
import java.nio.file.*;
import java.util.*;
import java.util.concurrent.CountDownLatch;
import javax.management.*;
import support.Show;

/** Flags, diagnostic commands, and the dump that includes virtual threads. */
public class DiagnosticBeans {
    static final class Door { }

    static volatile Door latest;

    /** It escapes, so that no compiler drops its lock. */
    static Door door() { return latest = new Door(); }

    static void hold(Door outer, Door inner, Runnable then) {
        synchronized (outer) {
            synchronized (inner) { then.run(); }
        }
    }

    static void doze(Door door) {
        try {
            door.wait();
        } catch (InterruptedException impossible) {
            throw new AssertionError(impossible);
        }
    }

    static Thread start(Thread.Builder builder, Thread.State goal, Runnable task) throws InterruptedException {
        Thread thread = builder.start(task);
        while (thread.getState() != goal) Thread.sleep(1);
        return thread;
    }

    static void rest(CountDownLatch never) {
        try {
            never.await();
        } catch (InterruptedException impossible) {
            throw new AssertionError(impossible);
        }
    }

    public static void main(String[] args) throws Exception {
        Show.value("frames", new Throwable().getStackTrace().length);
        var diagnostic = ManagementFactory.getPlatformMXBean(HotSpotDiagnosticMXBean.class);
        Show.value("given", diagnostic.getVMOption("HeapDumpPath"));
        Show.value("default", diagnostic.getVMOption("HeapDumpOnOutOfMemoryError"));
        diagnostic.setVMOption("HeapDumpOnOutOfMemoryError", "true");
        Show.value("changed", diagnostic.getVMOption("HeapDumpOnOutOfMemoryError"));
        Show.result("fixed", () -> { diagnostic.setVMOption("MaxHeapSize", "1"); return null; });

        var never = new CountDownLatch(1);
        Door shared = new Door(), quiet = new Door();
        List<Thread> stuck = List.of(
            start(Thread.ofPlatform().daemon().name("platform"), Thread.State.WAITING, () -> rest(never)),
            start(Thread.ofVirtual().name("holder"), Thread.State.WAITING, () -> hold(door(), shared, () -> rest(never))),
            start(Thread.ofVirtual().name("blocked"), Thread.State.BLOCKED, () -> hold(door(), shared, () -> { })),
            start(Thread.ofVirtual().name("waiter"), Thread.State.WAITING, () -> hold(door(), quiet, () -> doze(quiet))));
        // This moves the objects that the unmounted threads have locked.
        System.gc();
        Path file = Files.createTempDirectory("dump").resolve("threads");
        diagnostic.dumpThreads(file.toString(), HotSpotDiagnosticMXBean.ThreadDumpFormat.TEXT_PLAIN);
        String dump = Files.readString(file).replace(Objects.toIdentityString(shared), "shared").replace(Objects.toIdentityString(quiet), "quiet");
        for (Thread thread : stuck) {
            dump.substring(dump.indexOf("#" + thread.threadId() + " ")).lines().takeWhile(line -> !line.isEmpty())
                    .filter(line -> line.matches("#.*| +- .*|.*DiagnosticBeans\\.\\w+\\(.*"))
                    .forEach(line -> System.out.println(line.replaceAll("#\\d+|@\\p{XDigit}+|\\d{4}-.*", "")));
        }
        Files.delete(file);
        Files.delete(file.getParent());

        MBeanServer server = ManagementFactory.getPlatformMBeanServer();
        var commands = new ObjectName("com.sun.management:type=DiagnosticCommand");
        String[] signature = {String[].class.getName()};
        String threads = (String) server.invoke(commands, "threadPrint", new Object[] {new String[] {"-l"}}, signature);
        Show.value("threadPrint", threads.contains("\"platform\" #") && threads.contains("Locked ownable synchronizers"));
        Show.value("operations", server.getMBeanInfo(commands).getOperations().length > 10);
        Show.result("gcHeapDump", () -> server.invoke(commands, "gcHeapDump", null, null));
    }
}
