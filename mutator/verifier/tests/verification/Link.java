import java.io.*;
import java.util.*;

/**
 * Defines and links each class of a file, in a loader of its own, without running any. For each it prints one line:
 * the error, or else the classes that linking asked the loader for.
 */
public class Link {
    /** Defines the compiler's classes itself, so that they share run-time packages with the class under test. */
    static class Loader extends ClassLoader {
        final List<String> requests = new ArrayList<>();
        int depth;

        Class<?> define(String name, byte[] bytes) {
            return defineClass(name, bytes, 0, bytes.length);
        }

        @Override
        protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
            String path = name.replace('.', '/');
            if (depth++ == 0) requests.add(path);
            try (InputStream in = getSystemResourceAsStream(path + ".class")) {
                if (in == null || !name.startsWith("com.sun.")) return super.loadClass(name, resolve);
                Class<?> known = findLoadedClass(name);
                return known != null ? known : define(name, in.readAllBytes());
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            } finally {
                depth--;
            }
        }
    }

    public static void main(String[] args) throws IOException {
        var out = new PrintStream(new BufferedOutputStream(System.out), false, "UTF-8");
        try (var in = new DataInputStream(new BufferedInputStream(new FileInputStream(args[0])))) {
            while (in.available() > 0) {
                String name = in.readUTF().replace('/', '.');
                byte[] bytes = in.readNBytes(in.readInt());
                var loader = new Loader();
                try {
                    Class<?> type = loader.define(name, bytes);
                    loader.requests.clear();
                    // Reflection links a class first; asking for its public fields loads little else.
                    type.getFields();
                    out.println("loads " + String.join(" ", loader.requests));
                } catch (LinkageError | SecurityException e) {
                    out.println(e.getClass().getSimpleName() + ": " + String.valueOf(e.getMessage()).split("\n")[0]);
                }
            }
        }
        out.flush();
    }
}
