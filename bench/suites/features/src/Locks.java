import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.locks.ReentrantLock;

/** Locks with and without contention, and hand-offs between threads. */
class Locks {
    static Locks[] shared = {new Locks(), new Locks()};

    final ReentrantLock lock = new ReentrantLock();
    long value;

    synchronized void add(int amount) {
        value += amount;
    }

    void addUnderLock(int amount) {
        lock.lock();
        try {
            value += amount;
        } finally {
            lock.unlock();
        }
    }

    static long uncontended(int count) {
        for (int i = 0; i < count; i++) {
            shared[i & 1].add(i);
        }
        return shared[0].value;
    }

    static long uncontendedReentrant(int count) {
        for (int i = 0; i < count; i++) {
            shared[i & 1].addUnderLock(i);
        }
        return shared[0].value;
    }

    static long contended(int count) throws Exception {
        Threads.together(Thread.ofPlatform(), 4, id -> addToFirst(count / 4));
        return shared[0].value;
    }

    static void addToFirst(int count) {
        for (int i = 0; i < count; i++) {
            shared[0].add(i);
        }
    }

    static long contendedReentrant(int count) throws Exception {
        Threads.together(Thread.ofPlatform(), 4, id -> {
            for (int i = 0; i < count / 4; i++) {
                shared[0].addUnderLock(i);
            }
        });
        return shared[0].value;
    }

    synchronized void takeTurn(int player) throws InterruptedException {
        while (value % 2 != player) {
            wait();
        }
        value++;
        notifyAll();
    }

    static long alternate(Thread.Builder builder, int count) throws Exception {
        Locks game = new Locks();
        Threads.together(builder, 2, player -> {
            for (int i = 0; i < count / 2; i++) {
                game.takeTurn(player);
            }
        });
        return game.value;
    }

    static long waitNotify(int count) throws Exception {
        return alternate(Thread.ofPlatform(), count);
    }

    static long virtualWaitNotify(int count) throws Exception {
        return alternate(Thread.ofVirtual(), count);
    }

    static long handOff(int count) throws Exception {
        var queue = new SynchronousQueue<Integer>();
        Locks total = new Locks();
        Threads.together(Thread.ofPlatform(), 2, id -> {
            for (int i = 0; i < count; i++) {
                if (id == 0) {
                    queue.put(i);
                } else {
                    total.value += queue.take();
                }
            }
        });
        return total.value;
    }
}
