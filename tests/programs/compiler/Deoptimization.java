// gc-stress: 997
import support.Show;

/** Hot code meets what it has never seen, and carries on with the right state. */
public class Deoptimization {
    static final int WARM = 60_000;

    static class Animal {
        int legs() { return 4; }
    }
    static class Bird extends Animal {
        int legs() { return 2; }
    }
    static class Spider extends Animal {
        int legs() { return 8; }
    }
    interface Source {
        int next();
    }
    static class One implements Source {
        public int next() { return 1; }
    }
    static class Two implements Source {
        public int next() { return 2; }
    }
    static class Three implements Source {
        public int next() { return 3; }
    }
    static class Late {
        static int value = 7;
        static { System.out.println("initialized"); }
    }
    static final class Point {
        long x;
        double y;
        Point other;
    }

    static Animal animal = new Animal();
    static Point escaped;
    static int effects;

    /** Loads the class by name, so that verifying this class does not load it early. */
    static Object create(String name) throws Exception {
        return Class.forName("Deoptimization$" + name).getDeclaredConstructor().newInstance();
    }

    static double leaf(int i, long l, double d) {
        effects++;
        return i < 0 ? l - d : l + d;
    }
    static double middle(int i, float f) { return f * 2 + leaf(i, 1L << 40, f) + effects % 2; }
    static String inlined(int i, String s) {
        long kept = i * 3L;
        return middle(i, 1.5f) + kept > 0 ? s : null;
    }

    static int change(boolean now) throws Exception {
        if (now) animal = (Animal) create("Bird");
        return 0;
    }
    static int legs(boolean change) throws Exception { return animal.legs() * 10 + change(change) + animal.legs(); }

    static int pull(Source source) { return source.next(); }
    static int length(Object o) { return o == null ? -1 : ((String) o).length(); }
    static int lazily(boolean use) { return use ? Late.value : 0; }

    static long virtualObjects(int i) {
        Point a = new Point(), b = new Point();
        int[] pair = {i, 2};
        a.x = i;
        a.y = 0.5;
        a.other = b;
        b.other = a;
        synchronized (a) {
            if (i < 0) {
                escaped = b;
                a.notify();
            }
            b.x = 5;
        }
        return a.other.x + pair[0] * pair[1];
    }

    static volatile boolean stop;
    static Animal watched = new Animal();
    static int spin() {
        int legs;
        do {
            legs = watched.legs();
        } while (!stop);
        return watched.legs();
    }

    public static void main(String[] args) throws Exception {
        Source one = (Source) create("One");
        long sum = 0;
        for (int i = 0; i < WARM; i++)
            sum += inlined(i, "s").length() + legs(false) + pull(one) + length("ab") + lazily(false)
                    + virtualObjects(i);
        Show.value("warm", sum);
        Show.value("untaken branch in an inlined callee", inlined(-1, "kept") + " " + middle(-1, 2f) + " " + effects);
        Show.value("subclass loaded under an active frame", legs(true));
        Show.value("second and third receiver",
                pull((Source) create("Two")) + " " + pull((Source) create("Three")) + " " + pull(one));
        Show.value("first null", length(null));
        Show.thrownClass("first failed cast", () -> length(1));
        Show.value("uninitialized class", lazily(true));
        Show.value("objects that escape late",
                virtualObjects(-4) + " " + escaped.x + " " + escaped.other.x + " " + escaped.other.y + " "
                        + (escaped.other.other == escaped) + " " + Thread.holdsLock(escaped.other));

        Thread spinner = Thread.ofPlatform().start(() -> Show.value("subclass loaded by another thread", spin()));
        Thread.sleep(100);
        watched = (Animal) create("Spider");
        stop = true;
        spinner.join();

        sum = 0;
        for (int i = 0; i < WARM; i++)
            sum += legs(false) + length(i % 100 == 0 ? null : "abc") + virtualObjects(i % 1000 - 1);
        Show.value("compiled again", sum);
    }
}
