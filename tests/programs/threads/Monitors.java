import java.util.ArrayDeque;
import support.Show;

/** Monitors exclude, nest, keep hash codes, and hand over through wait and notify. */
public class Monitors {
    static int counter;
    static final ArrayDeque<Integer> queue = new ArrayDeque<>();

    static boolean nest(Object[] locks, int depth) {
        if (depth == locks.length) return Thread.holdsLock(locks[0]);
        synchronized (locks[depth]) { return nest(locks, depth + 1) && Thread.holdsLock(locks[depth]); }
    }

    static void together(int count, Show.Action action) throws InterruptedException {
        Thread[] threads = new Thread[count];
        for (int i = 0; i < count; i++) {
            threads[i] = new Thread(() -> {
                try {
                    action.run();
                } catch (Throwable e) {
                    Show.value("failed", e);
                }
            });
            threads[i].start();
        }
        for (Thread thread : threads) thread.join();
    }

    static void produce() throws InterruptedException {
        for (int item = 1; item <= 3000; item++) {
            synchronized (queue) {
                while (queue.size() == 2) queue.wait();
                queue.add(item);
                queue.notifyAll();
            }
        }
    }

    static void consume() throws InterruptedException {
        for (int i = 0; i < 1000; i++) {
            synchronized (queue) {
                // Waiting gives up both holds, and restores both.
                synchronized (queue) {
                    while (queue.isEmpty()) queue.wait();
                }
                counter += queue.remove();
                queue.notifyAll();
            }
        }
    }

    public static void main(String[] args) throws Exception {
        Object lock = new Object();
        int hash;
        synchronized (lock) { hash = lock.hashCode(); }
        together(4, () -> {
            for (int i = 0; i < 100_000; i++) synchronized (lock) {
                    counter++;
                }
        });
        Show.value("contended count and hash", counter + " " + (hash == lock.hashCode()));

        Object[] locks = new Object[100];
        for (int i = 0; i < locks.length; i++) locks[i] = i % 3 == 2 ? locks[i / 2] : new Object();
        Show.hot("deep nesting", 300, () -> nest(locks, 0) + " " + Thread.holdsLock(locks[0]));

        counter = 0;
        Thread producer = new Thread(() -> Show.run("producer", Monitors::produce));
        producer.start();
        together(3, Monitors::consume);
        producer.join();
        Show.value("consumed", counter);

        long start = System.nanoTime();
        synchronized (lock) {
            lock.wait(20);
            Show.value("timed wait", Thread.holdsLock(lock) && System.nanoTime() - start >= 19_000_000);
        }
    }
}
