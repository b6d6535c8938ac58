import java.io.InputStream;

/** A class that can be unloaded fails to resolve a missing class in the same way each time. */
public class MissingInOwnLoader {
    static class Missing {}

    public static class User implements Runnable {
        @Override
        public void run() {
            for (int attempt = 0; attempt < 2; attempt++) {
                try {
                    System.out.println(Missing.class);
                } catch (NoClassDefFoundError error) {
                    System.out.println(error + ", caused by " + error.getCause());
                }
            }
        }
    }

    static class Loader extends ClassLoader {
        Loader() { super(null); }

        Class<?> define(byte[] bytes) { return defineClass(null, bytes, 0, bytes.length); }
    }

    public static void main(String[] arguments) throws Exception {
        try (InputStream file = MissingInOwnLoader.class.getResourceAsStream("MissingInOwnLoader$User.class")) {
            ((Runnable) new Loader().define(file.readAllBytes()).getConstructor().newInstance()).run();
        }
    }
}
