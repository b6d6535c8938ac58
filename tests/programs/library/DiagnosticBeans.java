// options: -XX:HeapDumpPath=given -XX:-StackTraceInThrowable
// gc-stress: 9973
import com.sun.management.HotSpotDiagnosticMXBean;
import java.lang.management.*;
import java.nio.file.*;
import java.util.concurrent.CountDownLatch;
import javax.management.*;
import support.Show;

/** Flags, diagnostic commands, and the dump that includes virtual threads. */
public class DiagnosticBeans {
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
        Thread platform = Thread.ofPlatform().daemon().name("platform").start(() -> rest(never));
        Thread virtual = Thread.ofVirtual().name("virtual").start(() -> rest(never));
        while (platform.getState() != Thread.State.WAITING || virtual.getState() != Thread.State.WAITING) Thread.sleep(1);
        Path file = Files.createTempDirectory("dump").resolve("threads");
        diagnostic.dumpThreads(file.toString(), HotSpotDiagnosticMXBean.ThreadDumpFormat.TEXT_PLAIN);
        for (String section : Files.readString(file).split("\n\n")) {
            if (!section.contains("DiagnosticBeans.rest")) continue;
            section.lines().filter(line -> line.matches("#.*|.*(parking to|DiagnosticBeans\\.).*"))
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
