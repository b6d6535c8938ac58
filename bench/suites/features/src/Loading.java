import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.function.IntUnaryOperator;

/** Defines, links and runs classes, which all stay alive. */
class Loading extends ClassLoader {
    public static class Sample0000000 implements IntUnaryOperator {
        static final List<String> NAMES = new ArrayList<>(List.of("zero", "one", "two"));

        @Override
        public int applyAsInt(int x) {
            int sum = 0;
            for (String name : NAMES) {
                sum += name.length() > 3 ? x : name.charAt(0);
            }
            return sum;
        }
    }

    static final String TEMPLATE = readTemplate();

    static String readTemplate() {
        try (InputStream in = Loading.class.getResourceAsStream("Loading$Sample0000000.class")) {
            return new String(in.readAllBytes(), StandardCharsets.ISO_8859_1);
        } catch (IOException e) {
            throw new AssertionError(e);
        }
    }

    IntUnaryOperator instantiate(int number) throws ReflectiveOperationException {
        String digits = Integer.toString(10_000_000 + number).substring(1);
        byte[] bytes = TEMPLATE.replace("0000000", digits).getBytes(StandardCharsets.ISO_8859_1);
        return (IntUnaryOperator) defineClass(null, bytes, 0, bytes.length).getConstructor().newInstance();
    }

    static long load(int count, int perLoader) throws ReflectiveOperationException {
        List<IntUnaryOperator> alive = new ArrayList<>();
        Loading loader = null;
        for (int i = 0; i < count; i++) {
            loader = i % perLoader == 0 ? new Loading() : loader;
            alive.add(loader.instantiate(i % perLoader));
        }
        return alive.stream().mapToLong(operator -> operator.applyAsInt(1)).sum();
    }

    static long classes(int count) throws ReflectiveOperationException {
        return load(count, count);
    }

    static long loaders(int count) throws ReflectiveOperationException {
        return load(count, 1);
    }
}
