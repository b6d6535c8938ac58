// gc-stress: 4999
import java.util.concurrent.locks.ReentrantLock;
import support.Show;

/** An overflow never strikes between a lock's change of state and the note of its owner. */
public class ReservedStack {
    static final ReentrantLock[] LOCKS = new ReentrantLock[200];
    static int tried;

    /** Takes a lock in each of the deepest frames, so with every amount of stack left. */
    static void descend() {
        try {
            descend();
        } catch (StackOverflowError e) {
            if (tried == LOCKS.length) return;
            LOCKS[tried++].lock();
            throw e;
        }
    }

    public static void main(String[] args) throws Exception {
        for (int i = 0; i < LOCKS.length; i++) LOCKS[i] = new ReentrantLock();
        new ReentrantLock().lock();
        Thread thread = new Thread(null, () -> {
            descend();
            int held = 0, broken = 0;
            for (ReentrantLock lock : LOCKS) {
                if (lock.isHeldByCurrentThread()) held++;
                else if (lock.isLocked()) broken++;
            }
            Show.value("some are held", held > 0);
            Show.value("locked without an owner", broken);
        }, "small", 200 << 10);
        thread.start();
        thread.join();
    }
}
