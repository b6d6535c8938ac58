import support.Edges;
import support.Table;

/** Handlers are searched in order, see the locals as they were at the throw, and release monitors. */
public class Handlers extends Table {
    static final Object LOCK = new Object();
    static final int[] THREE = {1, 2, 3};

    static int fail(int kind) {
        switch (kind & 3) {
            case 0: throw new IllegalStateException();
            case 1: throw new AssertionError();
            case 2: return THREE[kind];
            default: return kind;
        }
    }

    static int order(int kind) {
        try {
            try {
                return fail(kind);
            } catch (IllegalStateException e) {
                return fail(kind + 1);
            } catch (Error e) {
                return -1;
            }
        } catch (IndexOutOfBoundsException | AssertionError e) {
            return e instanceof Error ? -2 : -3;
        }
    }

    static long locals(int kind) {
        long step = 1;
        double real = 0.5;
        Object seen = null;
        try {
            step = 2;
            fail(kind);
            real = 1.5;
            seen = LOCK;
            step = 3;
            fail(kind + 3);
            step = 4;
        } catch (Throwable e) {
            step += 10;
        }
        return step + (long) (real * 100) + (seen == LOCK ? 1000 : 0);
    }

    @SuppressWarnings("finally")
    static int finallies(int kind) {
        int trail = 0;
        for (int i = 0; i < 4; i++) {
            try {
                try {
                    if (i == 1) continue;
                    trail += fail(kind + i);
                } finally {
                    trail = trail * 3 + 1;
                }
            } finally {
                if (i < 3) continue;
                return trail;
            }
        }
        return -1;
    }

    static synchronized int locked(int kind) {
        synchronized (LOCK) { return fail(kind); }
    }

    static int monitors(int kind) {
        try {
            return locked(kind);
        } catch (Throwable e) {
            return Thread.holdsLock(LOCK) || Thread.holdsLock(Handlers.class) ? -1 : -2;
        }
    }

    static int descend(int depth, int kind) {
        if (depth == 0) return fail(kind);
        try {
            return depth + descend(depth - 1, kind);
        } catch (ArithmeticException e) {
            return -1;
        }
    }

    static int unwinding(int kind) {
        try {
            return descend(6, kind);
        } catch (Throwable e) {
            return e.getClass().getName().length();
        }
    }

    protected long checksum(int operation) {
        long hash = 0;
        for (int kind = 0; kind < 12; kind++) {
            hash = Edges.mix(hash, switch (operation) {
                case 0 -> order(kind);
                case 1 -> locals(kind);
                case 2 -> finallies(kind);
                case 3 -> monitors(kind);
                default -> unwinding(kind);
            });
        }
        return hash;
    }

    public static void main(String[] args) { new Handlers().print("order locals finally monitors unwinding"); }
}
