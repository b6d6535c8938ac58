// options: -Xmx32m
// gc-stress: 20011
import java.util.ArrayList;
import java.util.List;
import support.Show;

/** A full heap throws OutOfMemoryError, and is as good as new once the program lets go. */
public class OutOfMemory {
    record Link(Link next, long a, long b) {}

    static int fill(int size) {
        List<byte[]> held = new ArrayList<>();
        try {
            while (true) held.add(new byte[size]);
        } catch (OutOfMemoryError e) {
            return held.size();
        }
    }

    static void chain() {
        for (Link head = null;;) head = new Link(head, 1, 2);
    }

    public static void main(String[] args) throws Exception {
        Show.result("one large array", () -> new long[1 << 24]);
        Show.result("many dimensions", () -> new int[4096][4096]);
        for (int round = 0; round < 2; round++) {
            for (int size : new int[] {1000, 50_000, 3 << 20}) {
                Show.value("half of the heap fits in pieces of " + size, (long) fill(size) * size > 16 << 20);
            }
            Show.thrownClass("small objects", OutOfMemory::chain);
        }
        Thread other = new Thread(() -> Show.thrownClass("another thread", OutOfMemory::chain));
        other.start();
        other.join();
        Show.value("afterwards", new byte[12 << 20].length);
    }
}
