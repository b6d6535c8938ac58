// gc-stress: 997
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import support.Edges;
import support.Table;

/** Bulk operations on arrays and strings, at every length around the widths of vectors. */
public class ArrayIntrinsics extends Table {
    static long apply(int operation, int n) {
        byte[] bytes = new byte[n + 4];
        long[] longs = new long[n + 4];
        char[] chars = new char[n];
        for (int i = 0; i < bytes.length; i++) longs[i] = bytes[i] = (byte) (i * 37);
        for (int i = 0; i < n; i++) chars[i] = (char) ('a' + i % 23);
        String latin = new String(chars), wide = latin + '日';
        switch (operation) {
            case 0:
                System.arraycopy(bytes, 0, bytes, 3, n);
                System.arraycopy(longs, 0, longs, 1, n);
                break;
            case 1:
                System.arraycopy(bytes, 3, bytes, 1, n);
                System.arraycopy(longs, 2, longs, 1, n);
                break;
            case 2:
                Arrays.fill(bytes, 1, n + 1, (byte) -2);
                Arrays.fill(longs, 2, n + 2, -1L << 33);
                break;
            case 3:
                bytes = Arrays.copyOf(bytes, 2 * n);
                longs = Arrays.copyOfRange(longs.clone(), 3, n + 9);
                break;
            case 4:
                byte[] other = bytes.clone();
                other[n] ^= 0x80;
                return Arrays.mismatch(bytes, other) + 1000L * Arrays.compare(bytes, other)
                        + (Arrays.equals(bytes, other) ? 7 : 0)
                        + (Arrays.equals(bytes, 0, n, other, 0, n) ? 1L << 40 : 0);
            case 5: return latin.hashCode() + 3L * wide.hashCode() + Arrays.hashCode(chars);
            case 6:
                return (latin + 'é').compareTo(latin + 'e') + 7L * wide.compareTo(latin + 'x')
                        + 1000L * latin.compareTo(wide) + ((latin + 'x').equals(latin + 'y') ? 1 : 0)
                        + (wide.equals(latin + '日') ? 2 : 0);
            case 7:
                return latin.indexOf('w') + 100 * wide.indexOf('日') + 10_000 * wide.indexOf("bc", n / 2)
                        + 1_000_000L * (latin + "!?").indexOf("!?");
            case 8:
                bytes = (latin + 'é').getBytes(StandardCharsets.UTF_8);
                longs[0] = new String(bytes, StandardCharsets.UTF_8).hashCode();
                break;
            default:
                bytes = wide.getBytes(StandardCharsets.ISO_8859_1);
                longs[0] = Arrays.hashCode((latin + 'ÿ').toCharArray());
        }
        return Arrays.hashCode(bytes) * 31L + Arrays.hashCode(longs);
    }

    protected long checksum(int operation) {
        long hash = 0;
        for (int n = 0; n <= 130; n += n < 36 ? 1 : 31) hash = Edges.mix(hash, apply(operation, n));
        return hash;
    }

    public static void main(String[] args) {
        new ArrayIntrinsics().print("copy-up copy-down fill copyOf mismatch hashCode compareTo indexOf utf-8 latin-1");
    }
}
