import support.Edges;
import support.Table;

/** The methods of Math, Integer and Long that have one right answer give it in every tier. */
public class NumberIntrinsics extends Table {
    static final int WHOLE = 14, REAL = 13;

    static long whole(int operation, long a, long b) {
        int i = (int) a, j = (int) b;
        try {
            return switch (operation) {
                case 0 -> Integer.bitCount(i) + 100 * Long.bitCount(a);
                case 1 -> Integer.numberOfLeadingZeros(i) + 100 * Long.numberOfLeadingZeros(a);
                case 2 -> Integer.numberOfTrailingZeros(i) + 100 * Long.numberOfTrailingZeros(a);
                case 3 ->
                    Integer.reverseBytes(i) + Long.reverseBytes(a) + Short.reverseBytes((short) a)
                            + Character.reverseBytes((char) a);
                case 4 -> Integer.rotateLeft(i, j) + Long.rotateRight(a, j) + Integer.reverse(i);
                case 5 ->
                    Math.min(i, j) + 3L * Math.max(i, j) + 5 * Math.min(a, b) + 7 * Math.max(a, b) + Math.abs(i)
                            + Math.abs(a);
                case 6 ->
                    Integer.compare(i, j) + 3 * Long.compare(a, b) + 9 * Integer.compareUnsigned(i, j)
                            + 27 * Long.compareUnsigned(a, b);
                case 7 -> Math.multiplyHigh(a, b) + 3 * Math.unsignedMultiplyHigh(a, b);
                case 8 ->
                    j == 0 ? 0
                           : Integer.divideUnsigned(i, j) + Long.remainderUnsigned(a, b) + Math.floorMod(i, j)
                                    + Math.floorDiv(a, b);
                case 9 -> Integer.compress(i, j) + Long.expand(a, b) + 3L * Integer.expand(i, j) + 5 * Long.compress(a, b);
                case 10 -> Math.addExact(i, j);
                case 11 -> Math.subtractExact(a, b);
                case 12 -> Math.multiplyExact(i, j);
                default -> Math.multiplyExact(a, b);
            };
        } catch (ArithmeticException e) {
            return e.getMessage().length();
        }
    }

    static double real(int operation, double a, double b) {
        return switch (operation) {
            case 0 -> Math.min(a, b);
            case 1 -> Math.max(a, b);
            case 2 -> Math.min((float) a, (float) b);
            case 3 -> Math.max((float) a, (float) b);
            case 4 -> Math.abs(a) + Math.abs((float) b);
            case 5 -> Math.sqrt(a);
            case 6 -> Math.floor(a);
            case 7 -> Math.ceil(a);
            case 8 -> Math.rint(a);
            case 9 -> Math.round(a) + (double) Math.round((float) b);
            case 10 -> Math.copySign(Math.signum(a), b == b ? b : 1);
            case 11 ->
                Double.longBitsToDouble(Double.doubleToLongBits(a) ^ 1L << 63)
                        + Float.intBitsToFloat(Float.floatToIntBits((float) b));
            default -> Float.float16ToFloat(Float.floatToFloat16((float) a));
        };
    }

    /** One NaN comes back as it is, also a signalling one. */
    static long extremesOfNan(double number) {
        double wide = Double.longBitsToDouble(0x7ff0_0000_0000_0001L + ((int) number & 1));
        float narrow = Float.intBitsToFloat(0xff80_0002 + ((int) number & 1));
        return Double.doubleToRawLongBits(Math.min(wide, number)) + 3 * Double.doubleToRawLongBits(Math.max(number, wide))
                + 5L * Float.floatToRawIntBits(Math.min((float) number, narrow))
                + 7L * Float.floatToRawIntBits(Math.max(narrow, (float) number));
    }

    protected long checksum(int operation) {
        long hash = 0;
        if (operation == WHOLE + REAL) {
            for (int number = -200; number < 200; number++) hash = Edges.mix(hash, extremesOfNan(number));
        } else if (operation < WHOLE) {
            for (long a : Edges.LONGS)
                for (long b : Edges.LONGS) hash = Edges.mix(hash, whole(operation, a, b));
        } else {
            for (double a : Edges.DOUBLES)
                for (double b : Edges.DOUBLES) hash = Edges.mix(hash, real(operation - WHOLE, a, b));
        }
        return hash;
    }

    public static void main(String[] args) {
        new NumberIntrinsics().print(
                "bitCount leadingZeros trailingZeros reverseBytes rotate min-max-abs compare multiplyHigh"
                + " divisions compress addExact subtractExact multiplyExact-int multiplyExact-long"
                + " min max min-float max-float abs sqrt floor ceil rint round sign bits float16 min-max-nan");
        System.out.println(Math.fma(0.1, 10, -1) + " " + Math.pow(2, 10) + " " + Math.pow(Double.NaN, 0) + " "
                + Math.log(1) + " " + Math.sin(-0.0));
        for (double x : new double[] {-0.0, 0.125, -3.375, 1e-310, 1e300, Double.NEGATIVE_INFINITY, Double.NaN})
            System.out.println(Math.cbrt(x) + " " + Math.tanh(x));
    }
}
