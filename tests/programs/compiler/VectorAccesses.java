import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.Map;
import java.util.Random;
import java.util.TreeMap;
import java.util.function.LongSupplier;

/** Loops whose lanes access memory under masks, by bytes, through buffers or one by one, also where those overlap. */
public class VectorAccesses {
    static final class Body {
        double position;
        double speed;
        int total;
    }

    static void conditional(int[] to, long[] wide, byte[] small, int[] from, int distance) {
        for (int i = 0; i < to.length; i++) {
            if (i >= distance && from[i - distance] > to[i]) {
                to[i] = from[i - distance] + 1;
            }
        }
        for (int i = to.length - 1; i >= 0; i--) {
            if ((from[i] & 1) == 0) {
                wide[i] += small[i];
            } else {
                small[i] = (byte) to[i];
            }
        }
    }

    static void narrow(byte[] to, byte[] from, short[] shorts, int distance, int key) {
        for (int i = 0; i < to.length - 80; i++) {
            to[i + 40] = (byte) ((from[i + 40 + distance] ^ key) - to[i + 40] & 0xf7);
        }
        for (int i = 0; i < shorts.length; i++) {
            shorts[i] = (short) (shorts[i] * key + 300);
        }
    }

    static long segments(MemorySegment to, MemorySegment from, int count) {
        for (int i = 0; i < count; i++) {
            to.set(ValueLayout.JAVA_INT_UNALIGNED, i * 4, from.getAtIndex(ValueLayout.JAVA_INT_UNALIGNED, i) * 3 + i);
        }
        long sum = 0;
        for (long offset = 0; offset < 4L * count; offset += 4) {
            sum = sum * 31 + from.get(ValueLayout.JAVA_INT, offset);
        }
        return sum;
    }

    static void buffers(ByteBuffer to, ByteBuffer from, int count) {
        for (int i = 0; i < count; i++) {
            to.putLong(from.getLong(8 * i) + i);
        }
    }

    static double extremes(double[] values, float[] floats, double[] to, long[] rounded) {
        double most = -0.0;
        float least = 0;
        for (int i = 0; i < values.length; i++) {
            most = Math.max(most, -Math.abs(values[i]));
            to[i] = Math.min(Math.max(values[i], 0.0), 0.75);
            rounded[i] = Math.round(values[i] * 8);
        }
        for (float value : floats) {
            least = Math.min(least, value);
        }
        return 1 / most + least;
    }

    static void product(double[][] c, double[][] a, double[][] b) {
        for (int i = 0; i < 3; i++) {
            for (int j = 0; j < c[i].length; j++) {
                for (int k = 0; k < b.length; k++) {
                    c[i][j] += a[i][k] * b[k][j];
                }
            }
        }
    }

    static void rowSums(double[] to, double[][] rows, double[] weights, float[] flat, int width) {
        for (int row = 0; row < rows.length; row++) {
            double sum = 0;
            for (int k = 0; k < width; k++) {
                sum += rows[row][k] * weights[k];
            }
            to[row] = sum;
        }
        for (int row = rows.length - 1; row >= 0; row--) {
            float sum = 0;
            for (int k = 0; k < 6 + width / 8; k++) {
                sum += flat[row * (width / 8) + k] * k;
            }
            to[row] += sum;
        }
    }

    static void attract(Body[] bodies) {
        for (Body body : bodies) {
            double force = 0;
            for (Body other : bodies) {
                force += 1 / Math.sqrt(Math.abs(other.position - body.position) + 1);
            }
            body.speed += force;
        }
    }

    static int fields(Body body, int[] values, long[] words, int[] counts) {
        for (int i = 0; i < values.length; i++) {
            body.total += (values[i] << counts[i]) + (int) (words[i] >> counts[i]) + (values[i] >>> counts[i]);
        }
        int hash = 17;
        for (int i = values.length - 1; i >= 0; i--) {
            hash = hash * -77 + values[i] + i;
        }
        return hash;
    }

    static final Map<String, Long> DIGESTS = new TreeMap<>();

    /** What an action has done counts also if it throws. */
    static void note(String name, LongSupplier action, Object... arrays) {
        long result;
        try {
            result = action.getAsLong();
        } catch (RuntimeException e) {
            result = e.getClass().getName().hashCode();
        }
        DIGESTS.merge(name, result * 31 + Arrays.deepHashCode(arrays), (old, next) -> old * 31 + next);
    }

    static void note(String name, Runnable action, Object... arrays) {
        LongSupplier withResult = () -> {
            action.run();
            return 0;
        };
        note(name, withResult, arrays);
    }

    static void round(Random random, MemorySegment memory, int oddity) {
        int length = 200 + random.nextInt(70);
        boolean overlaps = oddity >= 1 && random.nextBoolean();
        int missing = oddity == 2 && random.nextInt(4) == 0 ? random.nextInt(60) : 0;
        int[] a = random.ints(length).toArray();
        int[] b = overlaps ? a : random.ints(length - missing).toArray();
        long[] words = random.longs(length).toArray();
        byte[] bytes = new byte[length];
        random.nextBytes(bytes);
        short[] shorts = new short[length];
        float[] floats = new float[length];
        for (int i = 0; i < length; i++) {
            shorts[i] = (short) a[i];
            floats[i] = a[i] / 1e9f;
        }
        int distance = random.nextInt(40);
        note("conditional", () -> conditional(a, words, bytes, b, distance), a, words, bytes);
        note("narrow", () -> narrow(bytes, overlaps ? bytes : bytes.clone(), shorts, 2 * distance - 40, a[0]), bytes, shorts);

        MemorySegment to = memory.asSlice(overlaps ? 2 * distance + random.nextInt(2) : 2000);
        note("segments", () -> segments(to, memory.asSlice(40, 4 * (length - missing)), length));
        byte[] backing = memory.toArray(ValueLayout.JAVA_BYTE);
        ByteBuffer whole = random.nextBoolean() ? ByteBuffer.wrap(backing) : memory.asByteBuffer();
        ByteBuffer target = whole.slice(overlaps ? 3 * distance : 2000, 8 * (100 - missing));
        target.order(random.nextBoolean() ? ByteOrder.BIG_ENDIAN : ByteOrder.LITTLE_ENDIAN);
        note("buffers", () -> buffers(target, whole.slice(60, 800), 100), backing);
        note("positions", () -> target.position() + whole.hashCode());

        double[] values = random.doubles(length, -1, 1).toArray();
        double[] results = new double[length];
        double[] odd = {0.0, -0.0, 0.0625, -0.0625, 1e300, -1e300, Math.nextDown(0.0625), Double.NaN};
        values[distance] = odd[random.nextInt(odd.length - (oddity == 2 ? 0 : 1))];
        note("extremes", () -> Double.hashCode(extremes(values, floats, results, words)), results, words);

        double[][] rows = new double[28][];
        Arrays.setAll(rows, row -> random.doubles(row == 19 ? 40 - missing / 2 : 40).toArray());
        double[][] sums = {new double[40], overlaps ? rows[distance % 28] : new double[40], new double[40]};
        note("product", () -> product(sums, overlaps && distance < 9 ? sums : rows, rows), (Object) sums);
        note("rows", () -> rowSums(sums[1], rows, values, floats, 40), (Object) sums);

        Body[] bodies = new Body[24];
        Arrays.setAll(bodies, i -> new Body());
        Arrays.stream(bodies).forEach(body -> body.position = random.nextDouble());
        if (overlaps) {
            bodies[random.nextInt(24)] = missing > 40 ? null : bodies[random.nextInt(24)];
        }
        note("attract", () -> attract(bodies));
        note("speeds", () -> Arrays.stream(bodies).mapToLong(body -> body == null ? 0 : Double.hashCode(body.speed)).sum());
        Body counter = new Body();
        note("fields", () -> fields(counter, a, words, b));
        note("total", () -> counter.total);
    }

    public static void main(String[] args) {
        Random random = new Random(2);
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment memory = arena.allocate(3200, 8);
            for (int round = 0; round < 1500; round++) {
                round(random, memory, round < 900 ? 0 : round < 1300 ? 1 : 2);
            }
        }
        DIGESTS.forEach((name, digest) -> System.out.println(name + " " + digest));
    }
}
