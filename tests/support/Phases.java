package support;

/** Lets code be compiled on tame inputs, and then feeds it all the others, often enough to be compiled again. */
public final class Phases {
    public interface Case {
        /** `round` counts up; `wild` is false during the first third. */
        Object run(int round, boolean wild) throws Throwable;
    }

    private static final int ROUNDS = 45_000;

    private Phases() {}

    /** Prints a digest of the results, and how many rounds threw. */
    public static void show(String label, Case work) {
        long digest = 0;
        int thrown = 0;
        for (int round = 0; round < ROUNDS; round++) {
            Object result;
            try {
                result = work.run(round, round >= ROUNDS / 3);
            } catch (Throwable failure) {
                result = failure.getClass().getName();
                thrown++;
            }
            digest = Edges.mix(digest, java.util.Arrays.deepHashCode(new Object[] {result}));
        }
        Show.value(label, Long.toHexString(digest) + ", " + thrown + " thrown");
    }
}
