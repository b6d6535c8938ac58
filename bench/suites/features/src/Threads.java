import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicLong;

/** Starting threads, and switching between virtual ones. */
class Threads {
    interface Task {
        void run(int id) throws Exception;
    }

    static void together(Thread.Builder builder, int count, Task task) throws InterruptedException {
        Thread[] threads = new Thread[count];
        for (int i = 0; i < count; i++) {
            int id = i;
            threads[i] = builder.start(() -> {
                try {
                    task.run(id);
                } catch (Exception e) {
                    throw new AssertionError(e);
                }
            });
        }
        for (Thread thread : threads) {
            thread.join();
        }
    }

    static long start(int count) throws Exception {
        AtomicLong sum = new AtomicLong();
        for (int i = 0; i < count; i += 4) {
            together(Thread.ofPlatform(), 4, sum::addAndGet);
        }
        return sum.get();
    }

    static long startVirtual(int count) throws Exception {
        AtomicLong sum = new AtomicLong();
        for (int i = 0; i < count; i += 1000) {
            together(Thread.ofVirtual(), 1000, sum::addAndGet);
        }
        return sum.get();
    }

    static int yieldAt(int depth, int count, String kept) {
        if (depth > 0) {
            return yieldAt(depth - 1, count, kept) + kept.length();
        }
        for (int i = 0; i < count; i++) {
            Thread.yield();
        }
        return 0;
    }

    static long yielding(int depth, int count) throws Exception {
        AtomicLong sum = new AtomicLong();
        together(Thread.ofVirtual(), 16, id -> sum.addAndGet(yieldAt(depth, count / 16, "#" + id)));
        return sum.get();
    }

    static long yieldShallow(int count) throws Exception {
        return yielding(1, count);
    }

    static long yieldDeep(int count) throws Exception {
        return yielding(300, count);
    }

    /** All the threads are alive at once, and each holds a monitor of its own. */
    static long crowd(Thread.Builder builder, int count) throws Exception {
        CountDownLatch arrived = new CountDownLatch(count);
        AtomicLong sum = new AtomicLong();
        together(builder, count, id -> {
            synchronized (Thread.currentThread().getName() + id) {
                arrived.countDown();
                arrived.await();
                sum.addAndGet(id);
            }
        });
        return sum.get();
    }

    static long platformCrowd(int count) throws Exception {
        return crowd(Thread.ofPlatform(), count);
    }

    static long virtualCrowd(int count) throws Exception {
        return crowd(Thread.ofVirtual(), count);
    }
}
