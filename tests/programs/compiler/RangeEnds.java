import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import support.Edges;
import support.Table;

/** Fills, searches and conversions stop at the end of their range, and at the first hit, in whichever lane those are. */
public class RangeEnds extends Table {
    static final int START = 3, SIZE = 144;

    /** The range has `n` elements, and the element at `hit` is the odd one, which may lie beyond it. */
    static long apply(int operation, int n, int hit) {
        char[] chars = new char[SIZE];
        byte[] bytes = new byte[SIZE];
        Arrays.fill(chars, 'a');
        Arrays.fill(bytes, (byte) 'a');
        byte[] plain = bytes.clone();
        chars[START + hit] = '\u0161';
        bytes[START + hit] = (byte) 0xe9;
        switch (operation) {
            case 0:
                Arrays.fill(bytes, START, START + n, (byte) hit);
                Arrays.fill(chars, START, START + n, (char) -hit);
                return Arrays.hashCode(bytes) * 31L + Arrays.hashCode(chars);
            case 1:
                float[] floats = new float[SIZE];
                double[] doubles = new double[SIZE];
                Arrays.fill(floats, START, START + n, hit + 0.1f);
                Arrays.fill(doubles, START, START + n, hit + 0.1);
                return Arrays.hashCode(floats) * 31L + Arrays.hashCode(doubles);
            case 2: return Arrays.mismatch(bytes, START, START + n, plain, 0, n);
            case 3:
                return new String(bytes, StandardCharsets.ISO_8859_1).indexOf('\u00e9', START, START + n) * 1000L
                        + new String(chars).indexOf('\u0161', START, START + n);
            case 4: return new String(bytes, START, n, StandardCharsets.US_ASCII).hashCode();
            case 5:
                new String(bytes, StandardCharsets.ISO_8859_1).getChars(START, START + n, chars, 1);
                return Arrays.hashCode(chars);
            default:
                return new String(chars, START, n).hashCode() * 31L
                        + new StringBuilder().append(chars, START, n).toString().hashCode();
        }
    }

    protected long checksum(int operation) {
        long hash = 0;
        for (int n = 0; n <= 130; n += n % 32 < 2 || n % 32 > 29 ? 1 : 7)
            for (int hit : new int[] {0, n / 2, Math.max(n - 1, 0), n}) hash = Edges.mix(hash, apply(operation, n, hit));
        return hash;
    }

    public static void main(String[] args) {
        new RangeEnds().print("fill fill-floats mismatch indexOf ascii inflate compress");
    }
}
