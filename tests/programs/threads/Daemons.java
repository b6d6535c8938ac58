/** The VM ends with its last thread that is no daemon, and runs the hooks then. */
public class Daemons {
    static volatile Object garbage;

    public static void main(String[] args) {
        Runtime.getRuntime().addShutdownHook(new Thread(() -> System.out.println("hook")));
        Thread main = Thread.currentThread();
        Thread.ofPlatform().daemon().start(() -> {
            while (true) {
                garbage = new int[100];
                Thread.yield();
            }
        });
        Thread.ofPlatform().start(() -> {
            try {
                main.join();
            } catch (InterruptedException e) {
                throw new AssertionError(e);
            }
            System.out.println("last thread");
        });
        System.out.println("main");
    }
}
