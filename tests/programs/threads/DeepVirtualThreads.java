// options: -Djdk.virtualThreadScheduler.parallelism=2
// gc-stress: 997
import java.util.Arrays;
import java.util.Random;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.LockSupport;
import support.Show;

/** A virtual thread resumes with its innermost frames only; results, exceptions, locks and traces cross to the rest. */
public class DeepVirtualThreads {
    static class Shape {
        int sides() { return 3; }
    }

    static class Square extends Shape {
        @Override
        int sides() { return 4; }
    }

    static class Jump extends RuntimeException {
        int levels;

        Jump(int levels) {
            super(null, null, false, false);
            this.levels = levels;
        }
    }

    static volatile Shape shape = new Shape();

    /** Wanders up and down the stack as `random` says, with results of each kind. */
    static long asLong(Random random, int depth) {
        long[] own = {depth};
        if (random.nextInt(4) == 0) Thread.yield();
        if (depth == 0 && random.nextInt(3) == 0) throw new Jump(random.nextInt(20));
        if (depth == 0) return 1L << 40;
        long sum = 0;
        for (int calls = random.nextInt(6) == 0 ? 2 : 1; calls > 0; calls--) {
            try {
                sum += (long) asDouble(random, depth - 1) % (1L << 41);
            } catch (Jump jump) {
                if (jump.levels-- > 0) throw jump;
                sum += 7;
            }
        }
        return sum + own[0];
    }

    static double asDouble(Random random, int depth) {
        return Long.parseLong(asText(random, depth)) + 1.5;
    }

    static String asText(Random random, int depth) {
        synchronized (depth % 5 == 0 ? new Object() : random) {
            return Long.toString(asLong(random, depth));
        }
    }

    static long wander(int seed) {
        Random random = new Random(seed);
        long sum = 0;
        for (int round = 0; round < 40; round++) {
            try {
                sum += asLong(random, round % 20);
            } catch (Jump jump) {
                sum += jump.levels;
            }
        }
        return Thread.holdsLock(random) ? -1 : sum;
    }

    static long count(StackTraceElement[] trace) {
        return Arrays.stream(trace).filter(frame -> frame.getMethodName().equals("beneath")).count();
    }

    static int beneath(int depth, Runnable action) {
        if (depth > 0) return beneath(depth - 1, action) + shape.sides();
        action.run();
        return 0;
    }

    /** Goes deeper than a carrier's stack, a little between yields. A VM may refuse that, but must survive it. */
    static int descend(int levels) {
        if (levels % 500 == 0) Thread.yield();
        return levels == 0 ? 0 : descend(levels - 1) + 1;
    }

    static void inVirtualThread(Runnable action) throws InterruptedException {
        Thread.startVirtualThread(action).join();
    }

    public static void main(String[] args) throws Exception {
        long[] sums = new long[4];
        Thread[] threads = new Thread[sums.length];
        Arrays.setAll(threads, i -> Thread.startVirtualThread(() -> sums[i] = wander(i)));
        for (Thread thread : threads) thread.join();
        Show.value("sums", sums);

        inVirtualThread(() -> beneath(100, () -> {
            Thread.yield();
            Show.value("own trace", count(new Error().getStackTrace()));
            Show.value("walked", StackWalker.getInstance().walk(
                    frames -> frames.filter(frame -> frame.getMethodName().equals("beneath")).count()));
        }));

        // The frozen frames may be in code that assumes that `Shape` has no subclass.
        for (int round = 0; round < 3000; round++) beneath(20, () -> {});
        CountDownLatch changed = new CountDownLatch(1);
        Thread parked = Thread.startVirtualThread(() -> Show.value("after the change", beneath(100, () -> {
            Thread.yield();
            while (changed.getCount() > 0) LockSupport.park();
        })));
        while (parked.getState() != Thread.State.WAITING) Thread.sleep(1);
        Show.value("trace from outside", count(parked.getStackTrace()));
        shape = (Shape) Class.forName("DeepVirtualThreads$Square").getDeclaredConstructor().newInstance();
        changed.countDown();
        LockSupport.unpark(parked);
        parked.join();

        inVirtualThread(() -> {
            try {
                if (descend(100_000) != 100_000) throw new AssertionError();
            } catch (StackOverflowError refused) {
                Thread.yield();
            }
            Show.value("after a long descent", descend(1000));
        });
    }
}
