// gc-stress: 997
import support.Show;

/** Loads, checks and divisions that look redundant or invariant, but are not. */
public class Redundancy {
    static final int WARM = 20_000;
    static class Box {
        int value;
        Box next;
    }
    static int global, effects;

    static int aliasedFields(Box a, Box b) {
        a.value = 1;
        b.value = 2;
        return a.value;
    }
    static int aliasedElements(int[] a, int[] b, int i, int j) {
        a[i] = 1;
        b[j] = 2;
        return a[i];
    }
    static Object covariant(String[] a, Object[] b) {
        a[0] = "a";
        b[0] = "b";
        return a[0];
    }
    static int narrowed(byte[] a, char[] b, int v) {
        a[0] = (byte) v;
        b[0] = (char) v;
        return a[0] + b[0];
    }
    static void bump(int depth) {
        if (depth > 0)
            bump(depth - 1);
        else
            global++;
    }
    static int acrossCall() {
        int before = global;
        bump(12);
        return global - before;
    }
    static int acrossCopy(int[] a) {
        a[0] = 1;
        a[1] = 5;
        System.arraycopy(a, 1, a, 0, 1);
        return a[0];
    }
    static int oneBranch(Box a, boolean store) {
        a.value = 1;
        if (store) a.value = 2;
        return a.value;
    }
    static int storedInLoop(Box a, Box b, int n) {
        a.value = 1;
        int sum = 0;
        for (int i = 0; i < n; i++) {
            sum += a.value;
            b.value = sum;
        }
        return sum;
    }
    static int invariant(Box a, int divisor, int n) {
        int sum = 0;
        for (int i = 0; i < n; i++) {
            effects++;
            sum += a.value / divisor;
        }
        return sum;
    }
    static int guardedCast(Object o, int n) {
        int sum = 0;
        for (int i = 0; i < n; i++)
            if (o instanceof Box box) sum += box.value;
        return sum;
    }
    static void seenByHandler(Box a, Box b) {
        a.value = 1;
        b.next = a;
        a.value = 2;
    }
    static void unused(Box a, int divisor, int size) {
        int x = a.value, y = 1 / divisor;
        int[] z = new int[size];
    }
    static int swapped(int a, int b, int n) {
        for (int i = 0; i < n; i++) {
            int t = a;
            a = b;
            b = t;
        }
        return a * 10 + b;
    }

    public static void main(String[] args) {
        Box a = new Box(), b = new Box();
        int[] x = new int[2], y = new int[2];
        String[] strings = new String[1];
        long sum = 0;
        for (int i = 0; i < WARM; i++) {
            sum += aliasedFields(a, b) + aliasedElements(x, y, 0, 1) + covariant(strings, new Object[1]).hashCode()
                    + narrowed(new byte[1], new char[1], i) + acrossCall() + acrossCopy(x) + oneBranch(a, i % 2 == 0)
                    + storedInLoop(a, b, 8) + invariant(a, 1, 8) + guardedCast(a, 8) + swapped(1, 2, i & 7);
            seenByHandler(a, b);
            unused(a, 1, 1);
        }
        Show.value("warm", sum);
        Show.value("aliases",
                aliasedFields(a, a) + " " + aliasedElements(x, x, 1, 1) + " " + covariant(strings, strings) + " "
                        + storedInLoop(a, a, 8));
        Show.value("loop that never runs", invariant(null, 0, 0) + " " + guardedCast("text", 8));
        effects = 0;
        Show.thrownClass("null in the loop", () -> invariant(null, 1, 8));
        Show.thrownClass("zero in the loop", () -> invariant(a, 0, 8));
        Show.thrownClass("store before a throw", () -> seenByHandler(a, null));
        Show.value("effects before the throws", effects + " " + a.value);
        Show.thrownClass("unused load", () -> unused(null, 0, -1));
        Show.thrownClass("unused quotient", () -> unused(a, 0, -1));
        Show.thrownClass("unused array", () -> unused(a, 1, -1));
    }
}
