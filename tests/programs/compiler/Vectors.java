import java.util.Arrays;
import java.util.Random;

/** Loops that can run in lanes, with arrays that overlap, end early or hold awkward values. */
public class Vectors {
    static void shifted(int[] to, int[] from, int distance, int count) {
        for (int i = 0; i < count; i++) {
            to[i + 40] = from[i + 40 + distance] * 3 + from[77];
        }
    }

    static long reductions(int[] values, byte[] bytes, int threshold) {
        long sum = 0;
        int most = Integer.MIN_VALUE;
        int count = 0;
        for (int i = 0; i < values.length; i++) {
            sum += values[i] - (bytes[i] & 0xff);
            most = Math.max(most, values[i] ^ bytes[i]);
            if (values[i] > threshold) {
                count++;
            }
        }
        return sum * 31 + most * 7L + count;
    }

    static void divide(int[] to, int[] dividends, int[] divisors) {
        for (int i = 0; i < to.length; i++) {
            to[i] = dividends[i] / divisors[i] + dividends[i] % 10 - dividends[i] / 8;
        }
    }

    static long series(long count) {
        long sum = 0;
        for (long i = 0; i < count; i++) {
            sum += i % 13 * 5 - i / 6 + (i << 33) / 4;
        }
        return sum;
    }

    static int find(char[] text, char wanted) {
        for (int i = 0; i < text.length; i++) {
            if (text[i] == wanted) {
                return i;
            }
        }
        return -1;
    }

    static void narrow(byte[] bytes, short[] shorts, int[] values) {
        for (int i = 0; i < values.length; i++) {
            bytes[i] = (byte) (values[i] >> 3);
            shorts[i] = (short) (bytes[i] * values[i]);
        }
    }

    static void fill(boolean[] flags, int last, boolean value) {
        for (int i = 3; i <= last; i++) {
            flags[i] = value;
        }
    }

    static void halvings(double[] values, int[] steps, float[] rests) {
        for (int i = 0; i < values.length; i++) {
            double value = values[i];
            int step = 0;
            while (step < 12 && !(value < 1.0)) {
                value = value > 100 ? Math.sqrt(value) : value * 0.5;
                step++;
            }
            steps[i] = step;
            rests[i] = (float) value;
        }
    }

    static void columnSums(double[] sums, double[][] rows) {
        for (int column = 0; column < sums.length; column++) {
            double sum = 0;
            for (int row = 0; row < rows.length; row++) {
                sum += rows[row][column] / (row + column + 1);
            }
            sums[column] = sum;
        }
    }

    static void downwards(int[] to, int[] from, int distance, long[] words) {
        for (int i = 150; i >= 40; i--) {
            to[i] = Integer.rotateRight(from[i + distance], distance) + Long.bitCount(words[i]) + from[90] + i;
        }
    }

    static void casts(int[] to, double[] doubles, float[] floats) {
        for (int i = 0; i < to.length; i++) {
            to[i] = (int) ((doubles[i] - 250) * 1e7);
        }
        for (int i = 0; i < to.length; i++) {
            to[i] ^= (int) ((floats[i] - 0.75f) * 1e10f);
        }
    }

    static int thrown(Runnable action) {
        try {
            action.run();
            return 0;
        } catch (RuntimeException e) {
            return e.getClass().getName().hashCode();
        }
    }

    public static void main(String[] args) {
        Random random = new Random(1);
        long[] sums = new long[11];
        for (int round = 0; round < 1500; round++) {
            boolean isAwkward = round > 1200 && round % 7 == 0;
            int length = 200 + random.nextInt(70);
            int[] a = random.ints(length).toArray();
            int[] b = random.ints(length, 1, 1000).toArray();
            long[] words = random.longs(length).toArray();
            int[] c = new int[length];
            byte[] bytes = new byte[length];
            short[] shorts = new short[length];
            char[] text = new char[length];
            boolean[] flags = new boolean[length];
            float[] floats = new float[length];
            double[] doubles = random.doubles(length, 0, 500).toArray();
            double[][] rows = {doubles.clone(), doubles.clone(), doubles.clone(), doubles.clone()};
            text[100 + random.nextInt(100)] = (char) (round % 3);
            a[5] = Integer.MIN_VALUE;
            b[5] = -1;
            doubles[9] = round % 2 == 0 ? Double.NaN : Double.POSITIVE_INFINITY;
            if (isAwkward) {
                b[random.nextInt(length)] = 0;
                rows[2] = round % 2 == 0 ? new double[length - 30] : null;
            }
            int last = isAwkward ? length : length - 2;
            long[] results = {
                thrown(() -> divide(c, a, b)) + Arrays.hashCode(c),
                thrown(() -> narrow(bytes, shorts, a)) + Arrays.hashCode(bytes) + Arrays.hashCode(shorts),
                reductions(a, bytes, a[0] / 2),
                thrown(() -> shifted(a, random.nextBoolean() ? a : b, random.nextInt(41) - 20, 130)) + Arrays.hashCode(a),
                series(length),
                thrown(() -> downwards(a, random.nextBoolean() ? a : b, random.nextInt(41) - 20, words)) + Arrays.hashCode(a),
                find(text, (char) 1),
                thrown(() -> fill(flags, last, true)) + Arrays.hashCode(flags),
                thrown(() -> halvings(doubles, c, floats)) + Arrays.hashCode(c) + Arrays.hashCode(floats),
                thrown(() -> casts(c, doubles, floats)) + Arrays.hashCode(c),
                thrown(() -> columnSums(random.nextBoolean() ? doubles : rows[1], rows)) + Arrays.hashCode(doubles)
                        + Arrays.hashCode(rows[1]),
            };
            for (int i = 0; i < sums.length; i++) {
                sums[i] = sums[i] * 31 + results[i];
            }
        }
        Arrays.stream(sums).forEach(System.out::println);
    }
}
