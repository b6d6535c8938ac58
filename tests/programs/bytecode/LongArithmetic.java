import support.Edges;
import support.Table;

/** Every long instruction, with variable and with constant operands. */
public class LongArithmetic extends Table {
    static long apply(int operation, long a, long b) {
        switch (operation) {
            case 0: return a + b;
            case 1: return a - b;
            case 2: return a * b;
            case 3: return b == 0 ? 0 : a / b;
            case 4: return b == 0 ? 0 : a % b;
            case 5: return -a;
            case 6: return a << b;
            case 7: return a >> b;
            case 8: return a >>> b;
            case 9: return (a & b) + 3 * (a | b) + 5 * (a ^ b);
            case 10: return (a < b ? 1 : 0) | (a <= b ? 2 : 0) | (a == b ? 4 : 0) | (a > b ? 8 : 0) | (a >= 0 ? 16 : 0);
            case 11:
                return a / 2 + a / -16 * 3 + a / 7 * 5 + a / -10 * 7 + a / -1 + a / (1L << 40) + a / Long.MIN_VALUE;
            case 12: return a % 2 + a % -16 * 3 + a % 7 * 5 + a % -1 + a % 10_000_000_019L + a % Long.MIN_VALUE;
            case 13: return (a + 0x80000000L) ^ (a & 0xffffffffL) * 3 ^ (a | -0x80000001L) * 5 ^ a * 0x100000001L;
            case 14: return (a << 64) + (a >> 65) + (a >>> -1) + (a << 13 | a >>> 51) + (a << 32 >> 32);
            case 15: return (long) ((int) a + (int) b) + ((int) a & 0xffffffffL) * 3 + (long) (int) a * (int) b;
            default: return a + (a = b) + a++ + --b * b;
        }
    }

    protected long checksum(int operation) {
        long hash = 0;
        for (long a : Edges.LONGS)
            for (long b : Edges.LONGS) hash = Edges.mix(hash, apply(operation, a, b));
        return hash;
    }

    public static void main(String[] args) {
        new LongArithmetic().print("add sub mul div rem neg shl shr ushr bits compare div-constant rem-constant"
                + " wide-constant shift-constant widen reassigned-operand");
        System.out.println(apply(3, Long.MIN_VALUE, -1) + " " + apply(4, Long.MIN_VALUE, -1));
    }
}
