import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;

/** An access beyond the end of a mapped file throws soon afterwards, and the program goes on. */
public class TruncatedMapping {
    static long total;

    static void sum(ByteBuffer buffer) {
        for (int i = 0; i < buffer.limit(); i += 512) {
            total += buffer.get(i);
        }
    }

    static void attempt(String name, Runnable access) throws InterruptedException {
        try {
            access.run();
            Thread.sleep(1);
            System.out.println(name + ": no error");
        } catch (InternalError e) {
            System.out.println(name + ": InternalError");
        }
    }

    public static void main(String[] args) throws Exception {
        Path file = Files.createTempFile("mapped", null);
        try (var channel = FileChannel.open(file, StandardOpenOption.READ, StandardOpenOption.WRITE)) {
            ByteBuffer mapped = channel.map(FileChannel.MapMode.READ_WRITE, 0, 8192);
            for (int i = 0; i < 20_000; i++) {
                sum(mapped);
            }
            channel.truncate(4096);
            attempt("inside", () -> mapped.get(100));
            attempt("read", () -> total += mapped.get(5000));
            attempt("write", () -> mapped.putLong(5000, 1));
            attempt("copy", () -> mapped.get(4000, new byte[1000]));
            attempt("inside again", () -> mapped.get(100));
        } finally {
            Files.delete(file);
        }
    }
}
