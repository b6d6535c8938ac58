// gc-stress: 9973
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.invoke.MutableCallSite;
import java.lang.invoke.VarHandle;
import support.Phases;

/** Inlined calls keep their frames, locks, handlers and dispatch. */
public class Inlining {
    static abstract class Shape {
        abstract int sides();
        int twice() { return 2 * sides(); }
    }
    interface Named {
        default String name() { return "shape"; }
    }
    static class Triangle extends Shape implements Named {
        int sides() { return 3; }
    }
    static class Square extends Shape implements Named {
        int sides() { return 4; }
        public String name() { return "square"; }
    }
    static class Cube extends Square {
        int twice() { return 24; }
    }
    static class Circle extends Shape implements Named {
        int sides() { return 0; }
    }
    static final class Quiet extends RuntimeException {
        Quiet() { super(null, null, false, false); }
    }
    static final class SlowToInitialize {
        static long sum;
        static int add(int n) { return (int) (sum += n); }
        static {
            for (int n = 0; n < 300_000; n++) { outside(n); }
        }
    }

    static final Shape[] SHAPES = {new Triangle(), new Square(), new Cube(), new Circle(), null};
    static final Object LOCK = new Object();
    static final MutableCallSite SITE = new MutableCallSite(MethodHandles.identity(int.class));
    static final MethodHandle INVOKER = SITE.dynamicInvoker(), SIDES, NAME, GUARDED;
    static final VarHandle COUNT, TOTAL, LONGS = MethodHandles.arrayElementVarHandle(long[].class);
    static long total;
    volatile int count;

    static {
        try {
            var lookup = MethodHandles.lookup();
            SIDES = lookup.findVirtual(Shape.class, "sides", MethodType.methodType(int.class));
            NAME = lookup.findVirtual(Named.class, "name", MethodType.methodType(String.class));
            GUARDED = MethodHandles.guardWithTest(
                    lookup.findStatic(Inlining.class, "isOdd", MethodType.methodType(boolean.class, int.class)),
                    lookup.findStatic(Math.class, "negateExact", MethodType.methodType(int.class, int.class)), INVOKER);
            COUNT = lookup.findVarHandle(Inlining.class, "count", int.class);
            TOTAL = lookup.findStaticVarHandle(Inlining.class, "total", long.class);
        } catch (ReflectiveOperationException e) {
            throw new AssertionError(e);
        }
    }

    static int outside(int n) { return SlowToInitialize.add(n) + (int) SlowToInitialize.sum; }

    static boolean isOdd(int n) { return (n & 1) != 0; }

    static boolean isBetween(int n, int low, int high) { return n >= low && n <= high; }

    static synchronized int innermost(int n, boolean wild) {
        if (wild && n % 5 == 0) { throw new Quiet(); }
        return 1000 / (wild ? n % 7 : 3);
    }

    synchronized int middle(int n, boolean wild) {
        synchronized (LOCK) {
            try {
                return innermost(n, wild);
            } catch (IllegalStateException other) {
                return -1;
            } finally {
                count++;
            }
        }
    }

    String outermost(int n, boolean wild) {
        long kept = n * 3L;
        try {
            kept += middle(n, wild);
        } catch (Quiet quiet) {
            kept = -kept;
        }
        return kept + " " + count + Thread.holdsLock(this) + Thread.holdsLock(LOCK) + Thread.holdsLock(Inlining.class);
    }

    static String trace(int depth) {
        if (depth > 0) { return trace(depth - 1); }
        StackTraceElement[] frames = new Throwable().getStackTrace();
        return frames.length + " " + frames[0].getLineNumber() + " " + frames[1].getLineNumber();
    }

    static int classify(int key) {
        return switch (key) {
            case 0, 1 -> 10;
            case 2 -> 20;
            case 3, 7 -> key * key;
            case 1000 -> -1;
            default -> key % 2 == 0 ? 0 : classify(key / 2);
        };
    }

    static Shape shape(int round, boolean wild) { return SHAPES[wild ? round % Math.min(round / 5000, 5) : 0]; }

    public static void main(String[] args) {
        Inlining self = new Inlining();
        long[] longs = new long[8];
        Phases.show("locks and handlers", self::outermost);
        Phases.show("virtual", (n, wild) -> shape(n, wild).twice());
        Phases.show("interface", (n, wild) -> ((Named) shape(n, wild)).name());
        Phases.show("branches on results", (n, wild) -> isBetween(n % 50, wild ? 10 : 0, 30) ? 1 : isOdd(n) ? 2 : 3);
        Phases.show("stack traces", (n, wild) -> n % 16 == 0 ? trace(wild ? n % 3 : 1) : null);
        Phases.show("switch", (n, wild) -> classify(wild ? n % 1001 : n % 3));
        Phases.show("handles", (n, wild) -> (int) SIDES.invokeExact(shape(n, wild)) + (String) NAME.invoke(shape(n, wild)));
        Phases.show("call site", (n, wild) -> {
            if (wild && n % 10_000 == 0) {
                SITE.setTarget(MethodHandles.dropArguments(MethodHandles.constant(int.class, n), 0, int.class));
            }
            return (int) GUARDED.invokeExact(n);
        });
        Phases.show("variable handles", (n, wild) -> {
            TOTAL.setRelease(total + (int) COUNT.getAndAdd(wild && n % 9 == 0 ? null : self, n));
            LONGS.compareAndSet(longs, n % (wild ? 9 : 8), longs[n % 8], total);
            return (long) TOTAL.getAcquire() + (long) LONGS.getVolatile(longs, 3) + self.count;
        });
        support.Show.value("hot while initializing", SlowToInitialize.sum);
    }
}
