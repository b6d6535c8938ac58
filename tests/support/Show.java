package support;

import java.util.Arrays;

/** Prints one labelled result or exception a line. */
public final class Show {
    public interface Value {
        Object get() throws Throwable;
    }

    public interface Action {
        void run() throws Throwable;
    }

    public static void value(String label, Object value) { System.out.println(label + ": " + text(value)); }

    public static void result(String label, Value value) { System.out.println(label + ": " + outcome(value)); }

    public static void run(String label, Action action) {
        result(label, () -> {
            action.run();
            return "done";
        });
    }

    /** Like run, for exceptions whose message is not fixed. */
    public static void thrownClass(String label, Action action) {
        try {
            action.run();
            value(label, "done");
        } catch (Throwable thrown) {
            value(label, thrown.getClass().getName());
        }
    }

    /** Like result, but repeats the work so that it gets compiled, and reports a round that differs from the first. */
    public static void hot(String label, int rounds, Value value) {
        String first = outcome(value);
        System.out.println(label + ": " + first);
        for (int round = 1; round < rounds; round++) {
            String again = outcome(value);
            if (!again.equals(first)) {
                System.out.println(label + " in round " + round + ": " + again);
                return;
            }
        }
    }

    private static String outcome(Value value) {
        try {
            return text(value.get());
        } catch (Throwable thrown) {
            return text(thrown);
        }
    }

    private static String text(Object value) {
        if (value instanceof Throwable thrown && thrown.getCause() != null) {
            return thrown + " <- " + text(thrown.getCause());
        }
        String wrapped = Arrays.deepToString(new Object[] {value});
        return wrapped.substring(1, wrapped.length() - 1);
    }
}
