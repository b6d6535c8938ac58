import support.Show;

/** A thread in a loop without calls stops for collections and stack walks, and keeps its references. */
public class LoopSafepoints {
    static volatile boolean started;
    static long sink;

    static void spin(int[] data) {
        started = true;
        while (true) {
            for (int i = 0; i < Integer.MAX_VALUE; i++) sink += data[i & 1]++;
        }
    }

    public static void main(String[] args) throws Exception {
        int[] data = new int[2];
        Thread spinner = Thread.ofPlatform().daemon().start(() -> spin(data));
        while (!started) Thread.yield();
        for (int i = 0; i < 5; i++) {
            Thread.sleep(20);
            System.gc();
        }
        Show.value("walked", spinner.getStackTrace()[0].getMethodName());
        for (int seen = data[0]; data[0] == seen;) Thread.sleep(1);
        System.out.println("still writes to the moved array");
    }
}
