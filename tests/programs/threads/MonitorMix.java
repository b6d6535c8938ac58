// options: -Djdk.virtualThreadScheduler.parallelism=2
// gc-stress: 499
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import support.Show;

/** Platform and virtual threads share monitors in every way at once. A lost wake-up hangs, and a broken lock miscounts. */
public class MonitorMix {
    static final int THREADS = 8;
    static final Pool[] POOLS = {new Pool(), new Pool()};

    /** Hands out two permits, and wakes one waiter for each that comes back. */
    static class Pool {
        int permits = 2;
        long uses;

        synchronized void take(Random random) throws InterruptedException {
            while (permits == 0) wait(random.nextInt(8) == 0 ? 1 : 0);
            permits--;
        }

        synchronized void give() {
            permits++;
            notify();
        }

        synchronized void use(int depth, boolean yields) {
            long before = uses;
            if (yields) Thread.yield();
            uses = before + 1;
            if (depth > 0) use(depth - 1, false);
        }
    }

    static void work(Random random, int rounds) {
        for (int round = 0; round < rounds; round++) {
            Pool pool = POOLS[random.nextInt(POOLS.length)];
            try {
                pool.take(new Random(round));
            } catch (InterruptedException e) {
                throw new AssertionError(e);
            }
            pool.use(random.nextInt(16) == 0 ? 20 : 0, random.nextInt(32) == 0);
            pool.give();
        }
    }

    public static void main(String[] args) throws Exception {
        int rounds = args.length > 0 ? Integer.parseInt(args[0]) : 1500;
        List<Thread> threads = new ArrayList<>();
        for (int i = 0; i < THREADS; i++) {
            Random random = new Random(i);
            threads.add((i % 2 == 0 ? Thread.ofVirtual() : Thread.ofPlatform()).start(() -> work(random, rounds)));
        }
        for (Thread thread : threads) thread.join();
        for (Pool pool : POOLS) Show.value("uses and permits", pool.uses + " " + pool.permits);
    }
}
