// gc-stress: 997
import java.util.function.IntUnaryOperator;
import support.Show;

/** Long loops in methods that are called once, entered with every kind of live state. */
public class OnStackReplacement {
    static final int TRIPS = 600_000;

    static String everyType(byte b, float f, String s) {
        long l = 1;
        double d = 0.5;
        int[] counts = new int[4];
        Object nothing = null;
        char c = 'a';
        for (int i = 0; i < TRIPS; i++) {
            l = l * 31 + b;
            d += f;
            counts[i & 3]++;
            c += 3;
        }
        return l + " " + d + " " + counts[3] + " " + (int) c + " " + s + " " + nothing;
    }

    static long nested() {
        long sum = 0;
    outer:
        for (int i = 0; i < 8; i++) {
            for (int j = 0;; j++) {
                for (int k = 0; k < 300; k++) {
                    sum += i * j ^ k;
                    if (j == 400) continue outer;
                }
            }
        }
        return sum;
    }

    static synchronized String locked(Object lock) {
        int sum = 0;
        synchronized (lock) {
            for (int i = 0; i < TRIPS; i++) sum += i;
            lock.notify();
        }
        return sum + " " + Thread.holdsLock(lock);
    }

    static long handlers(int[] data) {
        long sum = 0;
        try {
            throw new IllegalStateException("live");
        } catch (IllegalStateException e) {
            for (int i = 0; i < TRIPS; i++) {
                try {
                    sum += data[i % 50_000 == 0 ? -1 : i & 1];
                } catch (ArrayIndexOutOfBoundsException inner) {
                    sum *= 3;
                }
            }
            return sum + e.getMessage().length();
        }
    }

    /** The loop runs while the operand stack holds the first summand. */
    static long underOperands(long first) {
        return first + switch ((int) first) {
            default -> {
                long sum = 0;
                for (int i = 0; i < TRIPS; i++) sum += i;
                yield sum;
            }
        };
    }

    static int lambdas() {
        int value = 1;
        for (int i = 0; i < TRIPS; i++) {
            int step = i;
            IntUnaryOperator next = n -> n * 3 + step;
            value = next.applyAsInt(value);
        }
        return value;
    }

    static int recursive(int depth) {
        int sum = depth;
        for (int i = 0; i < TRIPS / 4; i++) sum += i == 100_000 && depth > 0 ? recursive(depth - 1) : i;
        return sum;
    }

    static int endsByThrowing() {
        for (int i = TRIPS, sum = 0;; i--) sum += TRIPS / i;
    }

    public static void main(String[] args) {
        Show.value("every type", everyType((byte) -3, 0.25f, "text"));
        Show.value("nested", nested());
        Show.value("monitors", locked(new Object()) + " " + Thread.holdsLock(OnStackReplacement.class));
        Show.value("handlers", handlers(new int[] {1, 2}));
        Show.value("operands", underOperands(5));
        Show.value("lambdas", lambdas());
        Show.value("recursive", recursive(3));
        Show.result("throwing", OnStackReplacement::endsByThrowing);
    }
}
