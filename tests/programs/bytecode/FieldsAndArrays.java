import support.Edges;
import support.Table;

/** Loads and stores of every width leave their neighbours alone, and extend with the right sign. */
public class FieldsAndArrays extends Table {
    static class Base {
        byte b;
        long l;
        boolean z;
        Object o;
    }
    static class Mixed extends Base {
        char c;
        double d;
        short s;
        int i;
        float f;
        byte b;
    }
    static class Volatiles {
        volatile byte b;
        volatile char c;
        volatile int i;
        volatile long l;
        volatile double d;
    }
    interface Constants {
        int[] TABLE = {4, 5};
    }
    static class Inherits implements Constants {}

    static byte sb;
    static char sc;
    static short ss;
    static int si;
    static long sl;
    static float sf;
    static double sd;
    static final Mixed shared = new Mixed();

    static long instance(long v) {
        Mixed m = new Mixed();
        long untouched = m.l + m.i + m.b + (m.o == null ? 0 : 1);
        m.l = v;
        m.i = (int) v;
        m.s = (short) v;
        m.c = (char) v;
        m.b = (byte) v;
        ((Base) m).b = (byte) ~v;
        m.z = v < 0;
        m.f = v;
        m.d = v;
        m.o = m;
        return untouched + m.l + m.i * 3L + m.s * 5 + m.c * 7 + m.b * 11 + ((Base) m).b * 13 + (m.z ? 17 : 0)
                + (long) m.f + (long) m.d + (m.o == m ? 1 : 0);
    }

    static long statics(long v) {
        sl = v;
        si = (int) v;
        ss = (short) v;
        sc = (char) v;
        sb = (byte) v;
        sf = v;
        sd = v;
        return sl + si * 3L + ss * 5 + sc * 7 + sb * 11 + (long) sf + (long) sd + Inherits.TABLE[1];
    }

    static long volatiles(long v) {
        Volatiles m = new Volatiles();
        m.l = v;
        m.i = (int) v;
        m.c = (char) v;
        m.b = (byte) v;
        m.d = v;
        return m.l + m.i * 3L + m.c * 7 + m.b * 11 + (long) m.d;
    }

    static long arrays(long v) {
        byte[] b = new byte[3];
        char[] c = new char[3];
        short[] s = new short[3];
        int[] i = new int[3];
        long[] l = new long[3];
        float[] f = new float[3];
        double[] d = new double[3];
        boolean[] z = new boolean[3];
        b[1] = (byte) v;
        c[1] = (char) v;
        s[1] = (short) v;
        i[1] = (int) v;
        l[1] = v;
        f[1] = v;
        d[1] = v;
        z[1] = v < 0;
        long hash = 0;
        for (int k = 0; k < b.length; k++) {
            hash = Edges.mix(
                    hash, b[k] + c[k] * 3 + s[k] * 5 + i[k] * 7L + l[k] + (long) f[k] + (long) d[k] + (z[k] ? 1 : 0));
        }
        return hash;
    }

    /** Assignments used as values compile to the dup_x and dup2_x instructions. */
    static long duplicates(long v) {
        long[] l = {v, 1};
        int[] i = {(int) v, 1};
        byte[] b = {(byte) v};
        int k = 0;
        long sum = (l[k] += 5) + l[1]++ + (i[k++] *= 3) + i[k]-- + b[0]++ + (b[0] >>>= 1);
        sum += (shared.l = v) + shared.l++ + (shared.i = (int) v) + ++shared.i + (long) (shared.d = v) + (sl = v)
                + sl--;
        return sum + l[0] + l[1] + i[0] + i[1] + shared.l;
    }

    static long dimensions(long v) {
        int n = (int) (v & 3);
        long[][][] full = new long[2][n][3];
        String[][][] partial = new String[n][2][];
        if (n > 0) full[1][n - 1][2] = v;
        return n == 0 ? full[1].length + partial.length
                      : full[1][n - 1][2] + full[0][n - 1][2] + (partial[n - 1][1] == null ? 7 : 0);
    }

    protected long checksum(int operation) {
        long hash = 0;
        for (long v : Edges.LONGS) {
            hash = Edges.mix(hash, switch (operation) {
                case 0 -> instance(v);
                case 1 -> statics(v);
                case 2 -> volatiles(v);
                case 3 -> arrays(v);
                case 4 -> duplicates(v);
                default -> dimensions(v);
            });
        }
        return hash;
    }

    public static void main(String[] args) {
        new FieldsAndArrays().print("instance static volatile arrays duplicates dimensions");
    }
}
