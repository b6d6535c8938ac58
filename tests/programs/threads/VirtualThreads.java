// options: -Djdk.virtualThreadScheduler.parallelism=1 -Djdk.virtualThreadScheduler.maxPoolSize=1
// gc-stress: 211
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.LockSupport;

/** With one carrier, each of these ends only if a thread that waits gives the carrier up. */
public class VirtualThreads {
    static final Object LOCK = new Object();
    static final ScopedValue<String> NAME = ScopedValue.newInstance();
    static int turn;

    static long deep(int depth, long wide, double real, String text) {
        int[] own = {depth};
        if (depth == 0) {
            Thread.yield();
            return wide + (long) real + text.length();
        }
        return deep(depth - 1, wide + depth, real * 1.01, text + (depth % 10)) + own[0];
    }

    static void parkHere() {
        LockSupport.park();
    }

    static void awaitState(Thread thread, Thread.State state) throws InterruptedException {
        while (thread.getState() != state) {
            Thread.sleep(1);
        }
    }

    interface Task {
        void run() throws Exception;
    }

    static Thread start(Task task) {
        return Thread.startVirtualThread(() -> {
            try {
                task.run();
            } catch (Exception e) {
                System.out.println(e.getClass().getName() + ", holds the lock: " + Thread.holdsLock(LOCK));
            }
        });
    }

    static void joinAll(List<Thread> threads) throws InterruptedException {
        for (Thread thread : threads) {
            thread.join();
        }
    }

    public static void main(String[] args) throws Exception {
        long[] sums = new long[4];
        List<Thread> threads = new ArrayList<>();
        for (int i = 0; i < sums.length; i++) {
            int index = i;
            threads.add(start(() -> ScopedValue.where(NAME, "thread " + index).run(() -> {
                for (int round = 0; round < 150; round++) {
                    sums[index] += deep(round % 40, 1L << 40, index, NAME.get());
                }
            })));
        }
        joinAll(threads);
        System.out.println("frames survive: " + Arrays.toString(sums));

        CountDownLatch held = new CountDownLatch(1), release = new CountDownLatch(1);
        Thread owner = start(() -> {
            synchronized (LOCK) {
                synchronized (LOCK) {
                    held.countDown();
                    release.await();
                    System.out.println("still held after parking: " + Thread.holdsLock(LOCK));
                }
            }
        });
        held.await();
        Thread contender = start(() -> {
            synchronized (LOCK) {
                System.out.println("contender has entered");
            }
        });
        awaitState(contender, Thread.State.BLOCKED);
        start(release::countDown);
        joinAll(List.of(owner, contender));

        threads.clear();
        for (int i = 0; i < 5; i++) {
            int own = i;
            threads.add(start(() -> {
                for (int round = 0; round < 100; round++) {
                    synchronized (LOCK) {
                        while (turn % 5 != own) {
                            LOCK.wait();
                        }
                        turn++;
                        LOCK.notifyAll();
                    }
                }
            }));
        }
        joinAll(threads);
        System.out.println("turns: " + turn);

        Thread waiter = start(() -> {
            synchronized (LOCK) {
                LOCK.wait(5);
                System.out.println("timed out, holds the lock: " + Thread.holdsLock(LOCK));
                LOCK.wait();
            }
        });
        awaitState(waiter, Thread.State.WAITING);
        waiter.interrupt();
        waiter.join();

        Thread parked = start(VirtualThreads::parkHere);
        awaitState(parked, Thread.State.WAITING);
        System.out.println(Arrays.stream(parked.getStackTrace()).map(StackTraceElement::getMethodName).toList());
        LockSupport.unpark(parked);
        parked.join();

        start(() -> System.out.println(Arrays.stream(new Error().getStackTrace())
                .anyMatch(frame -> frame.getClassName().contains("ForkJoin")))).join();
    }
}
