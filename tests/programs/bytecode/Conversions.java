import support.Edges;
import support.Table;

/** Conversions saturate, send NaN to zero, and round once. */
public class Conversions extends Table {
    static long convert(int operation, long whole, double real) {
        switch (operation) {
            case 0: return (int) real;
            case 1: return (long) real;
            case 2: return (int) (float) real;
            case 3: return (long) (float) real;
            case 4: return Float.floatToIntBits((float) real);
            case 5: return Double.doubleToLongBits((float) real);
            case 6: return Float.floatToIntBits((float) whole);
            case 7: return Double.doubleToLongBits((double) whole);
            case 8: return Float.floatToIntBits((float) (int) whole);
            case 9: return Double.doubleToLongBits((double) (int) whole);
            case 10: return (int) (float) (int) whole + (long) (double) whole;
            default: return (byte) real + 3 * (char) real + 7 * (short) whole;
        }
    }

    protected long checksum(int operation) {
        long hash = 0;
        for (long whole : Edges.LONGS)
            for (double real : Edges.DOUBLES) hash = Edges.mix(hash, convert(operation, whole, real));
        return hash;
    }

    public static void main(String[] args) {
        new Conversions().print("d2i d2l f2i f2l d2f f2d l2f l2d i2f i2d round-trip narrow");
        System.out.println(convert(0, 0, Double.NaN) + " " + convert(0, 0, 3e9) + " " + convert(3, 0, -1e19));
    }
}
