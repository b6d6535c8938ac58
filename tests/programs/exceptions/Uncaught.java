// status: 1

/** An exception that leaves main goes to the handler; the VM then waits for other threads and exits with 1. */
public class Uncaught {
    public static void main(String[] args) {
        Thread main = Thread.currentThread();
        main.setUncaughtExceptionHandler((thread, thrown) -> System.out.println(thread.getName() + ": " + thrown));
        new Thread(() -> {
            try {
                main.join();
            } catch (InterruptedException e) {
                throw new AssertionError(e);
            }
            System.out.println("after main: " + main.getState());
        }).start();
        throw new IllegalStateException("from main");
    }
}
