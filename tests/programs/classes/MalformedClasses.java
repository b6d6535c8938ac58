// gc-stress: 199
import java.util.Arrays;
import java.util.Random;
import java.util.TreeSet;
import support.Show;

/** Truncated or damaged class files throw a LinkageError, and never harm the VM. */
public class MalformedClasses {
    public static class Sample implements Runnable {
        static final long BIG = 1L << 40;
        String name = "sample";

        public void run() {
            try {
                name += BIG;
            } catch (RuntimeException e) {
                name = null;
            }
        }
    }

    static class Loader extends ClassLoader {
        Class<?> define(String name, byte[] bytes) { return defineClass(name, bytes, 0, bytes.length); }
    }

    static byte[] with(byte[] original, int index, int value) {
        byte[] changed = original.clone();
        changed[index] = (byte) value;
        return changed;
    }

    public static void main(String[] args) throws Exception {
        byte[] good = MalformedClasses.class.getResourceAsStream("MalformedClasses$Sample.class").readAllBytes();
        Show.result("whole", () -> new Loader().define(null, good));
        Show.result("magic", () -> new Loader().define("Sample", with(good, 0, 0)));
        Show.result("newer version", () -> new Loader().define("Sample", with(good, 7, 70)));
        Show.result("constant tag", () -> new Loader().define("Sample", with(good, 10, 99)));
        Show.result("extra bytes", () -> new Loader().define(null, Arrays.copyOf(good, good.length + 1)));
        Show.result("wrong name", () -> new Loader().define("Other", good));

        TreeSet<String> truncations = new TreeSet<>();
        for (int length = 0; length < good.length; length++) {
            try {
                truncations.add("accepted " + new Loader().define(null, Arrays.copyOf(good, length)));
            } catch (LinkageError e) {
                truncations.add(e.getClass().getName());
            }
        }
        Show.value("every truncation", truncations);

        Random random = new Random(1);
        int refused = 0;
        for (int trial = 0; trial < 2000; trial++) {
            try {
                // Listing the methods links the class, which verifies it.
                new Loader()
                        .define(null, with(good, random.nextInt(good.length), random.nextInt(256)))
                        .getDeclaredMethods();
            } catch (LinkageError | SecurityException e) {
                refused++;
            }
        }
        Show.value("most damage is refused", refused > 1000);
    }
}
