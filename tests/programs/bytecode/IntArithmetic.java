// gc-stress: 1
import support.Edges;
import support.Table;

/** Every int instruction, with variable and with constant operands. */
public class IntArithmetic extends Table {
    static int apply(int operation, int a, int b) {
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
            case 10: return (a < b ? 1 : 0) | (a <= b ? 2 : 0) | (a == b ? 4 : 0) | (a != b ? 8 : 0) | (a > b ? 16 : 0);
            case 11: return (a < 0 ? 1 : 0) | (a <= 0 ? 2 : 0) | (a == 0 ? 4 : 0) | (a >= 0 ? 8 : 0) | (a > 0 ? 16 : 0);
            case 12:
                a += 127;
                b -= 128;
                a += 32767;
                b -= 32768;
                return a * 31 + b;
            case 13: return a / 2 + a / -2 * 3 + a / 7 * 5 + a / -7 * 7 + a / -1 + a / 1024 + a / Integer.MIN_VALUE;
            case 14: return a % 2 + a % -8 * 3 + a % 7 * 5 + a % -1 + a % 1_000_000_007 + a % Integer.MIN_VALUE;
            case 15: return a * 3 ^ a * 8 ^ a * 9 ^ a * -1 ^ a * 31 ^ a * 0x7fffffff ^ a * Integer.MIN_VALUE;
            case 16: return (a << 32) + (a >> 33) + (a >>> -1) + (a << 7 | a >>> 25) + (a << 24 >> 24);
            case 17: return (a + 1 > a ? 1 : 0) + (a - b < 0 ? 2 : 0) + (a * 2 / 2 == a ? 4 : 0) + (-a == a ? 8 : 0);
            case 18: return (byte) a + 3 * (char) a + 7 * (short) a;
            default: return a + (a = b) + a++ + --b * b;
        }
    }

    protected long checksum(int operation) {
        long hash = 0;
        for (int a : Edges.INTS)
            for (int b : Edges.INTS) hash = Edges.mix(hash, apply(operation, a, b));
        return hash;
    }

    public static void main(String[] args) {
        new IntArithmetic().print("add sub mul div rem neg shl shr ushr bits compare compare-zero iinc div-constant"
                + " rem-constant mul-constant shift-constant overflow narrow reassigned-operand");
        System.out.println(apply(3, Integer.MIN_VALUE, -1) + " " + apply(4, Integer.MIN_VALUE, -1));
    }
}
