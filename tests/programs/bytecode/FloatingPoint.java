import support.Edges;
import support.Table;

/** Every float and double instruction on signed zeros, infinities, subnormals and NaN. */
public class FloatingPoint extends Table {
    static final int OPERATIONS = 13;

    static double doubles(int operation, double a, double b) {
        switch (operation) {
            case 0: return a + b;
            case 1: return a - b;
            case 2: return a * b;
            case 3: return a / b;
            case 4: return a % b;
            case 5: return -a;
            case 6: return (a < b ? 1 : 0) | (a <= b ? 2 : 0) | (a == b ? 4 : 0) | (a > b ? 8 : 0) | (a >= b ? 16 : 0);
            case 7: return (!(a < b) ? 1 : 0) | (!(a >= b) ? 2 : 0) | (a != b ? 4 : 0) | (a == a ? 8 : 0);
            case 8: return a + 0.0;
            case 9: return 0.0 - a;
            case 10: return a * 0.0 + (b - b);
            case 11: return a / 3 * b + a;
            default: return a < b ? a : b;
        }
    }

    static float floats(int operation, float a, float b) {
        switch (operation) {
            case 0: return a + b;
            case 1: return a - b;
            case 2: return a * b;
            case 3: return a / b;
            case 4: return a % b;
            case 5: return -a;
            case 6: return (a < b ? 1 : 0) | (a <= b ? 2 : 0) | (a == b ? 4 : 0) | (a > b ? 8 : 0) | (a >= b ? 16 : 0);
            case 7: return (!(a < b) ? 1 : 0) | (!(a >= b) ? 2 : 0) | (a != b ? 4 : 0) | (a == a ? 8 : 0);
            case 8: return a + 0f;
            case 9: return 0f - a;
            case 10: return a * 0f + (b - b);
            case 11: return a / 3 * b + a;
            default: return a < b ? a : b;
        }
    }

    protected long checksum(int operation) {
        long hash = 0;
        for (double a : Edges.DOUBLES) {
            for (double b : Edges.DOUBLES) {
                boolean wide = operation < OPERATIONS;
                hash = Edges.mix(
                        hash, wide ? doubles(operation, a, b) : floats(operation - OPERATIONS, (float) a, (float) b));
            }
        }
        return hash;
    }

    public static void main(String[] args) {
        String names =
                "_add _sub _mul _div _rem _neg _compare _unordered _plus-zero _from-zero _times-zero _unfused _select";
        new FloatingPoint().print(names.replace('_', 'd') + " " + names.replace('_', 'f'));
        System.out.println(
                doubles(4, -7.5, 2) + " " + doubles(5, 0, 0) + " " + floats(3, 1, 3) + " " + floats(3, 0, 0));
    }
}
