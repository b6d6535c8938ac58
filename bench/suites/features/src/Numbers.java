import java.util.Arrays;
import java.util.SplittableRandom;
import java.util.function.DoubleUnaryOperator;

/** Each transcendental function by itself, and sorts of millions of numbers. */
class Numbers {
    /** The last digits are dropped, as Math may differ by one unit in the last place between VMs. */
    static long sum(int count, double low, double high, DoubleUnaryOperator function) {
        double sum = 0;
        for (int i = 0; i < count; i++) {
            sum += function.applyAsDouble(low + (high - low) * 0x1p-31 * (i * 0x9e3779b9 >>> 1));
        }
        return (long) sum;
    }

    static long sinAndCos(int count) {
        return sum(count, -10, 10, x -> Math.sin(x) * Math.cos(x + 1));
    }

    static long tan(int count) {
        return sum(count, -1.5, 1.4, Math::tan);
    }

    static long exp(int count) {
        return sum(count, -10, 3, Math::exp);
    }

    static long log(int count) {
        return sum(count, 0.001, 100, Math::log);
    }

    static long pow(int count) {
        return sum(count, 0.1, 4, x -> Math.pow(x, 2.4 - x));
    }

    static long cbrt(int count) {
        return sum(count, -100, 1000, Math::cbrt);
    }

    static long tanh(int count) {
        return sum(count, -3, 4, Math::tanh);
    }

    static long remainder(int count) {
        return sum(count, -1000, 10_000, x -> x % Math.TAU);
    }

    static long compressBits(int count) {
        long sum = 0;
        for (long i = 0; i < count; i++) {
            long mask = i * 0x9e3779b97f4a7c15L;
            sum += Long.compress(~i, mask) ^ Long.expand(i, mask);
        }
        return sum;
    }

    static long sortInts(int count) {
        int[] numbers = new SplittableRandom(count).ints(count).toArray();
        Arrays.sort(numbers);
        return Arrays.hashCode(numbers);
    }

    static long sortLongs(int count) {
        long[] numbers = new SplittableRandom(count).longs(count).toArray();
        Arrays.sort(numbers);
        return Arrays.hashCode(numbers);
    }

    static long sortDoubles(int count) {
        double[] numbers = new SplittableRandom(count).doubles(count).toArray();
        Arrays.sort(numbers);
        return Arrays.hashCode(numbers);
    }
}
