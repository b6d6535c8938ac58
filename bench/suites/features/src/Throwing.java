/** Exceptions that the program throws, and those that instructions do. */
class Throwing {
    static final RuntimeException SHARED = new IllegalStateException();
    static final Object[] MIXED = {"a", null, 1, "bcd"};

    static int fail(int depth, boolean fresh) {
        if (depth == 0) {
            throw fresh ? new IllegalStateException("no") : SHARED;
        }
        return fail(depth - 1, fresh) + 1;
    }

    static long catching(int count, int depth, boolean fresh) {
        long caught = 0;
        for (int i = 0; i < count; i++) {
            try {
                caught -= fail(depth, fresh);
            } catch (IllegalStateException e) {
                caught++;
            }
        }
        return caught;
    }

    static long explicit(int count) {
        return catching(count, 0, true);
    }

    static long deep(int count) {
        return catching(count, 50, true);
    }

    static long unwinding(int count) {
        return catching(count, 50, false);
    }

    static long traces(int count) {
        long frames = 0;
        for (int i = 0; i < count; i++) {
            try {
                fail(20, true);
            } catch (IllegalStateException e) {
                frames += e.getStackTrace()[20].getMethodName().length();
            }
        }
        return frames;
    }

    static int risky(int i) {
        return ((String) MIXED[i % 5]).length() / (i & 7);
    }

    static long implicit(int count) {
        long sum = 0;
        for (int i = 0; i < count; i++) {
            try {
                sum += risky(i);
            } catch (NullPointerException | ClassCastException e) {
                sum += 3;
            } catch (ArithmeticException | IndexOutOfBoundsException e) {
                sum += 5;
            }
        }
        return sum;
    }
}
