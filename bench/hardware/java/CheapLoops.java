/** Times loops that could run on a GPU, but are too short or too cheap for that to pay. */
public class CheapLoops {
    static void add(int[] a, int[] b, int[] out) {
        for (int i = 0; i < out.length; i++) {
            out[i] = a[i] + b[i];
        }
    }

    static void scale(int[][] rows) {
        for (int i = 0; i < rows.length; i++) {
            for (int j = 0; j < rows[i].length; j++) {
                rows[i][j] = 3 * rows[i][j] + i;
            }
        }
    }

    /** Prints the best time of a batch of calls. */
    static void time(String name, int elements, int batches, Runnable call) {
        long best = Long.MAX_VALUE;
        for (int batch = 0; batch < batches; batch++) {
            long start = System.nanoTime();
            for (int done = 0; done < 1 << 21; done += elements) {
                call.run();
            }
            best = Math.min(best, System.nanoTime() - start);
        }
        System.out.println(name + "-" + elements + " " + best);
    }

    public static void main(String[] args) {
        int batches = Integer.parseInt(args[0]);
        for (int n : new int[] {1 << 21, 1 << 18, 1 << 12, 1 << 8}) {
            int[] a = new int[n], b = new int[n], out = new int[n];
            time("add", n, batches, () -> add(a, b, out));
        }
        for (int n : new int[] {1 << 10, 1 << 7}) {
            int[][] rows = new int[n][n];
            time("scale", n * n, batches, () -> scale(rows));
        }
    }
}
