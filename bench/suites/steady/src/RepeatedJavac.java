import java.util.Arrays;
import java.util.spi.ToolProvider;

/** Runs javac again and again, as a build daemon does. The warm time is the median of the last third of the runs. */
public class RepeatedJavac {
    public static void main(String[] args) {
        ToolProvider javac = ToolProvider.findFirst("javac").orElseThrow();
        long[] millis = new long[Integer.parseInt(args[0])];
        for (int run = 0; run < millis.length; run++) {
            long start = System.nanoTime();
            int status = javac.run(System.out, System.out, Arrays.copyOfRange(args, 1, args.length));
            millis[run] = (System.nanoTime() - start) / 1_000_000;
            if (status != 0) {
                System.exit(status);
            }
        }
        long[] warm = Arrays.stream(millis).skip(millis.length * 2 / 3).sorted().toArray();
        System.err.println("each_ms " + Arrays.toString(millis));
        System.err.println("warm_ms " + warm[warm.length / 2]);
    }
}
