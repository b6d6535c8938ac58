import support.Show;

/** A NullPointerException says what was attempted and what was null, also from compiled code. */
public class NullMessages {
    static final int ROUNDS = 500;
    static NullMessages none;
    static RuntimeException noException;
    NullMessages next;
    long[][] rows = new long[2][];
    int far;

    static Runnable nothing() { return null; }
    private int own() { return 1; }

    public static void main(String[] args) {
        NullMessages some = new NullMessages();
        int row = args.length + 1;
        Show.hot("getfield", ROUNDS, () -> none.far);
        Show.hot("putfield", ROUNDS, () -> some.next.far = 1);
        Show.hot("arraylength", ROUNDS, () -> some.rows[0].length);
        Show.hot("laload", ROUNDS, () -> some.rows[row][0]);
        Show.hot("lastore", ROUNDS, () -> some.rows[row][-1] = 1);
        Show.hot("invokevirtual", ROUNDS, () -> none.equals("x"));
        Show.hot("private call", ROUNDS, () -> none.own());
        Show.hot("invokeinterface", ROUNDS, () -> {
            nothing().run();
            return 0;
        });
        Show.hot("athrow", ROUNDS, () -> { throw noException; });
        Show.hot("monitorenter", ROUNDS, () -> {
            synchronized (none) { return 0; }
        });
        Show.hot("unboxing", ROUNDS, () -> {
            Integer boxed = null;
            return boxed + 1;
        });
        Show.hot("explicit", ROUNDS, () -> { throw new NullPointerException(); });
    }
}
