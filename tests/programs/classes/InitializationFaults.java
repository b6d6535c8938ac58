import java.util.concurrent.CountDownLatch;
import support.Show;

/** A failed initializer marks its class for good, and a running one holds other threads back, even from hot code. */
public class InitializationFaults {
    static int fail(RuntimeException e) { throw e; }
    static class Broken {
        static int value = fail(new IllegalStateException("why"));
    }
    static class Heir extends Broken {
        static void call() {}
    }
    static class Erring {
        static {
            if (true) throw new AssertionError("as is");
        }
    }

    static final CountDownLatch heated = new CountDownLatch(1);
    static int read() { return Slow.get(); }

    static class Slow {
        static int value;
        static int get() { return value; }
        static {
            for (int i = 0; i < 200_000; i++) value = read() + 1;
            heated.countDown();
            try {
                Thread.sleep(100);
            } catch (InterruptedException e) {
                throw new AssertionError(e);
            }
            value = -1;
        }
    }

    public static void main(String[] args) throws Exception {
        Show.result("first use", () -> Broken.value);
        Show.result("second use", () -> new Broken());
        Show.thrownClass("subclass", () -> Heir.call());
        Show.result("an Error is not wrapped", () -> new Erring());
        new Thread(InitializationFaults::read).start();
        heated.await();
        Show.value("seen by another thread", read());
    }
}
