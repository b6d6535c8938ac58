// gc-stress: 19997
import java.lang.foreign.*;
import java.util.concurrent.CountDownLatch;
import support.Show;

/** A shared arena is closed while another thread reads it in a hot loop. Its memory is unmapped, so a late read faults. */
public class SharedArenas {
    static volatile long sink;

    static long sum(MemorySegment segment, int count) {
        long sum = 0;
        for (int index = 0; index < count; index++) {
            sum += segment.getAtIndex(ValueLayout.JAVA_INT, index & 0xffff);
        }
        return sum;
    }

    public static void main(String[] args) throws Exception {
        int[] refused = {0};
        for (int round = 0; round < 12; round++) {
            Arena arena = Arena.ofShared();
            MemorySegment segment = arena.allocate(40 << 20);
            var reading = new CountDownLatch(3);
            Thread reader = Thread.ofPlatform().start(() -> {
                try {
                    for (;; reading.countDown()) {
                        sink += sum(segment, reading.getCount() > 0 ? 2000 : Integer.MAX_VALUE);
                    }
                } catch (IllegalStateException closed) {
                    refused[0]++;
                }
            });
            reading.await();
            Thread.sleep(round == 0 ? 300 : 10);
            arena.close();
            reader.join();
        }
        Show.value("refused", refused[0]);
    }
}
