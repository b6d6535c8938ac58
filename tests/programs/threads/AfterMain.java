/** The thread that takes the place of `main` while the VM waits for others. */
public class AfterMain {
    public static void main(String[] args) {
        Thread main = Thread.currentThread();
        Runtime.getRuntime().addShutdownHook(new Thread(() -> System.out.println("hook")));
        new Thread(() -> {
            try {
                main.join();
                Thread[] threads = new Thread[2];
                while (Thread.enumerate(threads) < 2) Thread.sleep(1);
                Thread other = threads[threads[0] == Thread.currentThread() ? 1 : 0];
                System.out.println(other.getName() + " " + other.getState() + " daemon " + other.isDaemon());
                System.out.println(other.getThreadGroup().getName() + " has " + Thread.activeCount());
            } catch (InterruptedException unexpected) {
                throw new AssertionError(unexpected);
            }
        }).start();
    }
}
