// gc-stress: 499
import java.util.List;
import java.util.function.Supplier;
import support.Show;

/** Stack traces name each frame with its line, keep inlined frames, and hide the VM's own. */
public class Traces {
    static class Custom extends RuntimeException {
        Custom() { super("custom"); }
    }
    static class Built {
        final Throwable inside = new Custom();
    }
    static class Initialized {
        static final Throwable INSIDE = new Throwable();
    }

    static int inner(int divisor) { return 10 / divisor; }
    static int outer(int divisor) { return inner(divisor) + 1; }
    static Throwable deep(int depth) { return depth == 0 ? new Throwable() : deep(depth - 1); }
    public static Throwable here() { return new Throwable(); }

    static String top(Throwable thrown, int count) {
        return List.of(thrown.getStackTrace()).subList(0, count).toString();
    }

    public static void main(String[] args) throws Exception {
        for (int divisor = 50_000; divisor >= 0; divisor--) {
            try {
                outer(divisor);
            } catch (ArithmeticException e) {
                Show.value("after a hot loop", e.getStackTrace());
            }
        }
        Show.value("constructors", new Built().inside.getStackTrace());
        Show.value("initializer", Initialized.INSIDE.getStackTrace());
        Supplier<Throwable> lambda = () -> here();
        Show.hot("lambda", 2000, () -> top(lambda.get(), 3));
        for (var frame : ((Throwable) Traces.class.getMethod("here").invoke(null)).getStackTrace()) {
            Show.value("reflection", frame.getModuleName() + "/" + frame.getClassName() + "." + frame.getMethodName());
        }
        try {
            new Object().notify();
        } catch (RuntimeException e) {
            Show.value("native", top(e, 2));
        }
        Show.value("depth limit", deep(2000).getStackTrace().length);
        Show.value("refilled", top(deep(3).fillInStackTrace(), 1));
        Show.value("own thread", Thread.currentThread().getStackTrace()[1]);
        Show.result("walker",
                ()
                        -> StackWalker.getInstance().walk(
                                frames -> frames.map(f -> f.getMethodName() + ":" + f.getLineNumber()).findFirst()));
        Show.result(
                "caller", () -> StackWalker.getInstance(StackWalker.Option.RETAIN_CLASS_REFERENCE).getCallerClass());
        try (AutoCloseable resource = () -> { throw new Custom(); }) {
            throw new IllegalStateException("outer", deep(1));
        } catch (IllegalStateException e) {
            e.printStackTrace(System.out);
        }
    }
}
