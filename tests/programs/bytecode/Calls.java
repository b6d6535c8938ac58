import support.Edges;
import support.Table;

/** Each kind of call selects the right method, and passes more arguments than there are registers. */
public class Calls extends Table {
    interface Named {
        default int id() { return hidden() + 1; }
        private int hidden() { return 10; }
        static int of() { return 3; }
    }
    interface Renamed extends Named {
        default int id() { return Named.super.id() * 2; }
    }
    interface Sized {
        long size(long unit);
    }
    static abstract class Shape implements Named, Sized {
        int sides() { return own(); }
        private int own() { return 1; }
    }
    static class Square extends Shape {
        public long size(long unit) { return unit * 4; }
        int own() { return 99; }
    }
    static class Cube extends Square implements Renamed {
        int sides() { return super.sides() + 5; }
    }
    static class Dot extends Shape {
        public long size(long unit) { return 0; }
        public int id() { return -1; }
    }
    static final class Line extends Dot implements Renamed {
        public long size(long unit) { return super.size(unit) + unit; }
    }

    static final Shape[] SHAPES = {new Square(), new Cube(), new Dot(), new Line()};

    static double many(int a, double b, long c, float d, Object e, byte f, double g, char h, long i, float j, short k,
            double l, int m, double n, Object o, float p, long q, double r, boolean s, double t, int u) {
        return a + 2 * b + 3 * c + 5 * d + (e == o ? 7 : 0) + 11 * f + 13 * g + 17 * h + 19 * i + 23 * j + 29 * k
                + 31 * l + 37 * m + 41 * n + 43 * p + 47 * q + 53 * r + (s ? 59 : 0) + 61 * t + 67 * u;
    }

    static long rotate(int depth, long a, long b, long c, long d, long e, long f, long g, long h) {
        return depth == 0 ? a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + 8 * h
                          : rotate(depth - 1, h, a, c, b, d, g, e, f) + a;
    }

    static byte asByte(int v) { return (byte) v; }
    static char asChar(int v) { return (char) v; }
    static synchronized float asFloat(int v) { return v; }
    static boolean even(int n) { return n == 0 || !even(n - 1); }

    protected long checksum(int operation) {
        long hash = 0;
        for (int v : Edges.INTS) {
            for (Shape shape : SHAPES) {
                hash = Edges.mix(hash, switch (operation) {
                    case 0 -> shape.sides();
                    case 1 -> shape.id() + Named.of();
                    case 2 -> ((Named) shape).id() + ((Sized) shape).size(v);
                    case 3 -> shape.size(v);
                    case 4 ->
                        (long) many(v, 1.5, v, 2.5f, shape, (byte) v, v, (char) v, 3, v, (short) v, 4, 5, 6, SHAPES[1],
                                7, v, 8, v < 0, 9, v);
                    case 5 -> rotate(v & 7, v, 1, 2, 3, 4, 5, 6, 7);
                    case 6 -> 1L + asByte(v) + asChar(v) * 3 + (long) asFloat(v) + (even(v & 15) ? 1 : 0);
                    default -> ((Named) shape).equals(SHAPES[0]) ? 1 : SHAPES.clone().length;
                });
            }
        }
        return hash;
    }

    public static void main(String[] args) {
        new Calls().print(
                "virtual default interface abstract many-arguments permuted-arguments returns object-methods");
    }
}
