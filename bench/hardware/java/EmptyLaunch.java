import java.util.Arrays;

/** Times a launch that moves no array and does next to nothing. It needs --gpu=always. */
public class EmptyLaunch {
    static int fold(int count, int seed) {
        int bits = 0;
        for (int i = 0; i < count; i++) {
            bits ^= i * seed;
        }
        return bits;
    }

    public static void main(String[] args) {
        long[] nanos = new long[Integer.parseInt(args[0])];
        int checksum = 0;
        for (int call = 0; call < nanos.length; call++) {
            long start = System.nanoTime();
            checksum += fold(40 + call % 2, call);
            nanos[call] = System.nanoTime() - start;
        }
        Arrays.sort(nanos);
        System.err.println("median_us " + nanos[nanos.length / 2] / 1e3);
        System.out.println("checksum " + checksum);
    }
}
