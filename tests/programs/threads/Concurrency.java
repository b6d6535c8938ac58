// gc-stress: 499
import java.util.concurrent.*;
import java.util.concurrent.atomic.*;
import java.util.concurrent.locks.ReentrantLock;
import java.util.stream.IntStream;
import support.Show;

/** The java.util.concurrent classes and volatile ordering, with threads that allocate at once. */
public class Concurrency {
    static volatile int turn, left, right;
    static int plain, guarded, seenByLeft, seenByRight;

    /** Each side stores and then loads; with volatile fields, both cannot miss the other's store. */
    static int reorderings(ExecutorService pool) throws Exception {
        CyclicBarrier barrier = new CyclicBarrier(2);
        int rounds = 2000, missed = 0;
        Future<?> other = pool.submit(() -> {
            for (int i = 1; i <= rounds; i++) {
                barrier.await();
                right = i;
                seenByRight = left;
                barrier.await();
            }
            return null;
        });
        for (int i = 1; i <= rounds; i++) {
            barrier.await();
            left = i;
            seenByLeft = right;
            barrier.await();
            if (seenByLeft != i && seenByRight != i) missed++;
        }
        other.get();
        return missed;
    }

    public static void main(String[] args) throws Exception {
        var total = new AtomicLong();
        var counts = new ConcurrentHashMap<Integer, Integer>();
        var items = new ConcurrentLinkedQueue<String>();
        var lock = new ReentrantLock();
        try (ExecutorService pool = Executors.newFixedThreadPool(4)) {
            Future<Integer> spinner = pool.submit(() -> {
                while (turn == 0) {}
                return plain;
            });
            Thread.sleep(50);
            plain = 42;
            turn = 1;
            Show.value("published", spinner.get());
            Show.value("reorderings", reorderings(pool));
            for (int task = 0; task < 8; task++) {
                pool.execute(() -> {
                    for (int i = 0; i < 10_000; i++) {
                        total.addAndGet(i);
                        counts.merge(i % 500, 1, Integer::sum);
                        items.add("item" + i);
                        lock.lock();
                        try {
                            guarded++;
                        } finally {
                            lock.unlock();
                        }
                    }
                });
            }
        }
        Show.value("totals", total + " " + counts.size() + " " + counts.get(499) + " " + items.size() + " " + guarded);
        Show.value("parallel stream", IntStream.range(0, 100_000).parallel().asLongStream().map(i -> i * i).sum());
        Show.result("future", () -> CompletableFuture.supplyAsync(() -> 6).thenApplyAsync(n -> n * 7).get());
    }
}
