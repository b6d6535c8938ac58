// options: -Xss512k
// gc-stress: 499
import support.Show;

/** Deep recursion throws StackOverflowError through frames of every kind, and the thread goes on. */
public class StackOverflow {
    static final Object LOCK = new Object();
    static int entered, left;

    static int plain(int n) { return plain(n + 1) + 1; }
    static long wide(long a, long b, double c, double d, long e, long f) {
        return wide(b, a + 1, d, c, f, e) + a + b + e + f + (long) (c + d);
    }
    static void locked() {
        synchronized (LOCK) { locked(); }
    }
    static void counted() {
        entered++;
        try {
            counted();
        } finally {
            left++;
        }
    }
    static Object allocating(Object previous) { return new Object[] {allocating(new Object[] {previous}), previous}; }
    public static void reflective() throws Throwable {
        try {
            StackOverflow.class.getMethod("reflective").invoke(null);
        } catch (ReflectiveOperationException e) {
            throw e.getCause();
        }
    }

    /** Overflows again from each of the deepest handlers. */
    static int retries;
    static void retrying() {
        try {
            retrying();
        } catch (StackOverflowError e) {
            if (retries++ < 20) plain(0);
        }
    }

    static int levels;
    static void descend(int left) {
        levels++;
        if (left > 0) descend(left - 1);
    }
    static int deepest() {
        for (int i = 0; i < 2000; i++) descend(100);
        try {
            levels = 0;
            descend(Integer.MAX_VALUE);
        } catch (StackOverflowError expected) {
        }
        return levels;
    }

    public static void main(String[] args) throws Throwable {
        for (int round = 0; round < 3; round++) {
            Show.thrownClass("plain", () -> plain(0));
            Show.thrownClass("wide", () -> wide(1, 2, 3, 4, 5, 6));
            Show.thrownClass("locked", StackOverflow::locked);
            Show.thrownClass("counted", StackOverflow::counted);
            Show.thrownClass("allocating", () -> allocating(null));
            Show.value("lock released and finally blocks run", !Thread.holdsLock(LOCK) && entered == left);
        }
        try {
            plain(0);
        } catch (StackOverflowError e) {
            Show.value("trace", e.getStackTrace()[5] + " " + e.getStackTrace().length);
        }
        Show.value("a hot recursion overflows before 100,000 levels", deepest() < 100_000);
        // An overflow inside a class initializer would be final, so reflection is used once beforehand.
        StackOverflow.class.getMethod("toString").invoke(new StackOverflow());
        Show.thrownClass("reflective", StackOverflow::reflective);
        Show.thrownClass("retrying", StackOverflow::retrying);
        Thread small = new Thread(null, () -> Show.thrownClass("small thread", () -> plain(0)), "small", 200 << 10);
        small.start();
        small.join();
    }
}
