// status: 3

/** System.exit from any thread runs the hooks, and waits neither for busy nor for blocked threads. */
public class Exit {
    static long spins;

    public static void main(String[] args) throws Exception {
        Runtime.getRuntime().addShutdownHook(new Thread(() -> System.out.println("hook")));
        new Thread(() -> {
            while (true) spins++;
        }).start();
        new Thread(() -> {
            System.out.println("exiting");
            System.exit(3);
        }).start();
        Thread.sleep(1_000_000);
    }
}
