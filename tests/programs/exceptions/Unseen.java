// gc-stress: 4999
import support.Show;

/** A hot check whose exception is dropped still reaches the right handler, and one that is looked at stays whole. */
public class Unseen {
    static final Object[] MIXED = {"a", null, 1, "bcd"};
    static final Object[] STRINGS = new String[1];
    static int finished;

    static synchronized int risky(int i) {
        if (i % 11 == 0) STRINGS[0] = i;
        return ((String) MIXED[i % 5]).length() / (i & 7);
    }

    static int dropped(int i) {
        try {
            try {
                return risky(i);
            } catch (NullPointerException | ArrayStoreException e) {
                return 10;
            }
        } catch (IndexOutOfBoundsException e) {
            return 100;
        } catch (ArithmeticException e) {
            return e.getMessage().length() + e.getStackTrace()[0].getLineNumber();
        } catch (RuntimeException e) {
            return 1000;
        }
    }

    static int passedOn(int i) {
        try {
            return risky(i);
        } finally {
            finished++;
        }
    }

    static int readLater(int i) {
        RuntimeException kept = null;
        try {
            passedOn(i);
        } catch (RuntimeException e) {
            kept = e;
        }
        return kept == null ? 0 : kept.getStackTrace()[0].getMethodName().length();
    }

    public static void main(String[] args) {
        long dropped = 0, read = 0;
        for (int i = 0; i < 30_000; i++) dropped += dropped(i);
        for (int i = 0; i < 15_000; i++) read += readLater(i);
        Show.value("sums", dropped + " " + read + " " + finished + " " + Thread.holdsLock(Unseen.class));
    }
}
