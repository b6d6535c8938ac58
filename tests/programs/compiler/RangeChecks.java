// gc-stress: 997
import support.Edges;
import support.Show;

/** Loops that were hot within their bounds still throw at the right index, after the right stores. */
public class RangeChecks {
    interface Loop {
        void run(int[] a, int from, int to);
    }

    static final int LENGTH = 40;
    static final int[][] RANGES = {
            {0, LENGTH},
            {0, LENGTH + 1},
            {-1, 5},
            {LENGTH - 3, LENGTH + 9},
            {50, 50},
            {60, -60},
            {5, Integer.MAX_VALUE},
            {Integer.MAX_VALUE - 2, Integer.MAX_VALUE},
            {Integer.MIN_VALUE, 3},
    };

    static void check(String label, Loop loop) {
        for (int round = 0; round < 4000; round++) loop.run(new int[LENGTH], 2, 12 + round % 8);
        StringBuilder results = new StringBuilder();
        for (int[] range : RANGES) {
            int[] a = new int[LENGTH];
            String end = "ok";
            try {
                loop.run(a, range[0], range[1]);
            } catch (ArrayIndexOutOfBoundsException e) {
                end = e.getMessage().split(" ")[1];
            }
            long hash = 0;
            for (int value : a) hash = Edges.mix(hash, value);
            results.append(end).append('/').append(Long.toHexString(hash & 0xffff)).append(' ');
        }
        Show.value(label, results.toString().trim());
    }

    public static void main(String[] args) {
        check("up", (a, from, to) -> {
            for (int i = from; i < to; i++) a[i] = i;
        });
        check("inclusive", (a, from, to) -> {
            for (int i = from; i <= to; i++) a[i] = i;
        });
        check("not equal", (a, from, to) -> {
            for (int i = from; i != to; i++) a[i] = i;
        });
        check("down", (a, from, to) -> {
            for (int i = to - 1; i >= from; i--) a[i] = i;
        });
        check("stride", (a, from, to) -> {
            for (int i = from; i < to; i += 3) a[i] = i;
        });
        check("overflowing stride", (a, from, to) -> {
            for (int i = from; i < to; i += to > 99 ? Integer.MAX_VALUE : 1) a[i] = i;
        });
        check("offset", (a, from, to) -> {
            for (int i = from; i < to; i++) a[i + 1] = a[i - 1] + i;
        });
        check("scaled", (a, from, to) -> {
            for (int i = from; i < to; i++) a[2 * i] = i;
        });
        check("mirrored", (a, from, to) -> {
            for (int i = from; i < to; i++) a[a.length - 1 - i] = i;
        });
        check("to the length", (a, from, to) -> {
            for (int i = from; i < a.length; i++) a[i] = to;
        });
        check("tested afterwards", (a, from, to) -> {
            int i = from;
            do {
                a[i] = i;
            } while (++i < to);
        });
        check("early exit", (a, from, to) -> {
            for (int i = from; i < to; i++) {
                if (i == LENGTH) break;
                a[i] = i;
            }
        });
        check("counter changed inside", (a, from, to) -> {
            for (int i = from; i < to; i++) {
                if (i % 8 == 7) i++;
                a[i] = i;
            }
        });
        check("array changed inside", (a, from, to) -> {
            for (int i = from; i < to; i++) {
                a[i] = i;
                if (i == 25) a = new int[30];
            }
        });
        check("long counter", (a, from, to) -> {
            for (long i = from; i < to; i++) a[(int) i] = 1;
        });
        check("masked", (a, from, to) -> {
            a[from & 31] = 1;
            a[to & 63] = 2;
            a[from % a.length] = 3;
            a[Math.abs(from) % a.length] = 4;
        });
        check("neighbours", (a, from, to) -> {
            a[from] = 1;
            a[from + 1] = 2;
            a[from + 3] = 3;
            a[to - 1] = 4;
        });
        check("guarded on one side", (a, from, to) -> {
            if (from + 5 < a.length) a[from] = 1;
            if (to >= 0) a[to] = 2;
        });
    }
}
