// options: --add-opens=java.base/java.lang=ALL-UNNAMED
// gc-stress: 997
import java.lang.management.*;
import java.lang.reflect.Method;
import java.util.*;

/** The variables and locks of frames, as `LiveStackFrame` and `ThreadInfo` report them, in cold and in hot code. */
public class FrameContents {
    static final Object OUTER = new StringBuilder("outer"), INNER = new StringBuilder("inner");
    static final Class<?> LIVE;
    static {
        try {
            LIVE = Class.forName("java.lang.LiveStackFrame");
        } catch (ClassNotFoundException impossible) {
            throw new AssertionError(impossible);
        }
    }

    static Object call(Class<?> type, Object receiver, String name) {
        try {
            Method method = type.getDeclaredMethod(name);
            method.setAccessible(true);
            return method.invoke(receiver);
        } catch (ReflectiveOperationException failure) {
            throw new AssertionError(failure);
        }
    }

    static long bits(Object slot) { return (long) call(slot.getClass(), slot, "longValue"); }

    static String look() {
        StackWalker walker = (StackWalker) call(LIVE, null, "getStackWalker");
        var frame = walker.walk(frames -> frames.filter(it -> it.getMethodName().equals("subject")).findFirst().get());
        Object[] locals = (Object[]) call(LIVE, frame, "getLocals");
        // VMs differ in which of its two slots holds a `long`.
        boolean hasLong = bits(locals[2]) == 1L << 40 || bits(locals[3]) == 1L << 40;
        List<String> seen = new ArrayList<>(List.of(locals[0] + " " + (int) bits(locals[1]) + " " + hasLong + " " + locals[4]));
        seen.add(Arrays.toString((Object[]) call(LIVE, frame, "getMonitors")));
        ThreadInfo self = ManagementFactory.getThreadMXBean().getThreadInfo(new long[] {Thread.currentThread().threadId()}, true, false)[0];
        for (MonitorInfo monitor : self.getLockedMonitors()) seen.add(monitor.getClassName() + " in " + monitor.getLockedStackFrame().getMethodName());
        return seen.toString();
    }

    static String found;

    static synchronized void middle(boolean looks) {
        if (looks) found = look();
    }

    static long subject(String text, int small, long large, Object absent, boolean looks) {
        synchronized (OUTER) {
            synchronized (INNER) {
                middle(looks);
            }
            return text.length() + small + large + Objects.hashCode(absent);
        }
    }

    public static void main(String[] args) {
        Set<String> reports = new LinkedHashSet<>();
        for (int i = 0; i < 200_000; i++) {
            subject("text", -5, 1L << 40, null, i % 10_000 == 0);
            reports.add(found);
        }
        reports.forEach(System.out::println);
    }
}
