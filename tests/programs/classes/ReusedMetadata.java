// gc-stress: 4001
import java.lang.invoke.MethodHandles;
import java.lang.management.ManagementFactory;
import java.lang.management.MemoryPoolMXBean;
import java.lang.reflect.Proxy;
import java.util.ArrayList;
import java.util.List;
import java.util.function.IntUnaryOperator;

/** The memory of unloaded classes serves new ones, and nothing mistakes those for the old. */
public class ReusedMetadata {
    public static class Doubler implements IntUnaryOperator {
        public int applyAsInt(int value) {
            if (value < 0) throw new IllegalStateException();
            return 2 * value;
        }
    }

    public static class Tripler implements IntUnaryOperator {
        public int applyAsInt(int value) {
            if (value < 0) throw new IllegalStateException();
            return 3 * value;
        }
    }

    static class Loader extends ClassLoader {
        Class<?> define(byte[] bytes) {
            return defineClass(null, bytes, 0, bytes.length);
        }
    }

    static final int ROUNDS = 40;
    static final List<Throwable> kept = new ArrayList<>();

    static long sum(IntUnaryOperator operator, int calls) {
        long sum = 0;
        for (int i = 0; i < calls; i++) sum += operator.applyAsInt(i);
        return sum;
    }

    static void round(int round) throws Exception {
        String name = "ReusedMetadata$" + (round % 2 == 0 ? "Doubler" : "Tripler");
        byte[] bytes = ReusedMetadata.class.getResourceAsStream(name + ".class").readAllBytes();
        for (int i = 0; i < 60; i++) {
            Loader loader = new Loader();
            Class<?> type =
                    i % 2 == 0 ? loader.define(bytes) : MethodHandles.lookup().defineHiddenClass(bytes, true).lookupClass();
            IntUnaryOperator operator = (IntUnaryOperator) type.getConstructor().newInstance();
            int calls = i < 2 ? 20_000 : 3;
            if (sum(operator, calls) != (2L + round % 2) * calls * (calls - 1) / 2) System.out.println("wrong sum");
            if (i == 0) {
                Runnable proxy = (Runnable) Proxy.newProxyInstance(loader, new Class<?>[] {Runnable.class}, (p, m, a) -> null);
                proxy.run();
            }
            if (i == 0 && round < 2) {
                try {
                    operator.applyAsInt(-1);
                } catch (IllegalStateException exception) {
                    kept.add(exception);
                }
            }
        }
        System.gc();
    }

    static long metadataBytes() {
        List<MemoryPoolMXBean> pools = ManagementFactory.getMemoryPoolMXBeans();
        return pools.stream().filter(pool -> pool.getName().equals("Metaspace")).findAny().get().getUsage().getUsed();
    }

    public static void main(String[] args) throws Exception {
        for (int round = 0; round < 8; round++) round(round);
        metadataBytes();
        long before = metadataBytes();
        for (int round = 8; round < 8 + ROUNDS; round++) round(round);
        // A compiler that is behind delays the reuse.
        for (int attempt = 0; attempt < 200 && metadataBytes() - before > 1 << 20; attempt++) {
            Thread.sleep(50);
            System.gc();
        }
        System.out.println("metadata is reused: " + (metadataBytes() - before <= 1 << 20));
        for (Throwable exception : kept) System.out.println(exception.getStackTrace()[0]);
    }
}
