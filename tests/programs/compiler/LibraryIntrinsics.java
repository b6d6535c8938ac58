// gc-stress: 9973
import java.lang.ref.WeakReference;
import java.lang.reflect.Array;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.Objects;
import java.util.concurrent.atomic.AtomicReferenceArray;
import support.Phases;

/** Expansions of methods on objects, classes and strings agree with the methods, also where those throw. */
public class LibraryIntrinsics {
    static class Cell implements Cloneable {
        byte small;
        double wide;
        Object other;
        Cell copy() throws CloneNotSupportedException { return (Cell) clone(); }
    }
    static class WideCell extends Cell {
        long extra = 5;
    }

    static final Class<?>[] CLASSES = {String.class, Integer.class, Object.class, Comparable.class, int.class,
            int[].class, Object[].class, String[].class, void.class, null};
    static final Object[] OBJECTS = {"text", 7, new int[3], new String[] {"a", "b"}, new Object[] {1, "c"}, null};
    static final String[] TEXTS = {"", "a", "plain text, long enough to fill more than one vector register", "café",
            "plain text, long enough to fill more than one vector registeR", "€ and a long tail of narrow ones"};

    static <T> T pick(T[] values, int round, boolean wild) { return values[round % (wild ? values.length : 2)]; }

    public static void main(String[] args) {
        Phases.show("classes", (n, wild) -> {
            Class<?> type = pick(CLASSES, n, wild), parent = type.getSuperclass();
            return type.isInstance(pick(OBJECTS, n / 11, wild)) + " " + type.isArray() + type.isHidden() + parent +
                    type.isAssignableFrom(pick(CLASSES, n / 13, wild));
        });
        Phases.show("cast", (n, wild) -> pick(CLASSES, n, wild).cast(pick(OBJECTS, wild ? n / 11 : n, wild)));
        Phases.show("getClass", (n, wild) -> pick(OBJECTS, n, wild).getClass() == pick(OBJECTS, n / 7, wild).getClass());
        Phases.show("reflective arrays", (n, wild) -> {
            Object array = Array.newInstance(pick(CLASSES, n, wild), n % 7 - (wild ? 1 : 0));
            return array.getClass().getName() + Array.getLength(wild ? pick(OBJECTS, n / 11, true) : array);
        });
        Phases.show("copyOfRange", (n, wild) -> {
            Object[] source = (Object[]) OBJECTS[wild ? 3 + n % 3 : 3];
            return Arrays.copyOfRange(source, wild ? n % 5 - 1 : 1, n % 7 + 1, n % 11 < 6 ? Object[].class : String[].class);
        });
        Phases.show("clone", (n, wild) -> {
            Cell cell = n > 30_000 && n % 2 == 0 ? new WideCell() : new Cell();
            cell.small = (byte) n;
            cell.wide = n / 3.0;
            cell.other = pick(TEXTS, n, wild);
            Cell copy = cell.copy();
            cell.small++;
            return copy.getClass().getName() + copy.small + copy.wide + copy.other + TEXTS.clone().getClass();
        });
        Phases.show("identity hash", (n, wild) -> {
            Object object = wild && n % 3 == 0 ? null : new Object();
            return System.identityHashCode(object) == Objects.hashCode(object);
        });
        Phases.show("references", (n, wild) -> {
            var reference = new WeakReference<>(pick(OBJECTS, n, wild));
            return reference.refersTo(pick(OBJECTS, n / 7, wild)) + " " + (reference.get() == pick(OBJECTS, n, wild));
        });
        Phases.show("boxes", (n, wild) -> {
            int value = wild ? n % 300 - 150 : n % 100;
            return new boolean[] {Integer.valueOf(value) == Integer.valueOf(value), Long.valueOf(value) == Long.valueOf(value),
                    Short.valueOf((short) value) == Short.valueOf((short) value),
                    Character.valueOf((char) value) == Character.valueOf((char) value)};
        });
        Phases.show("strings", (n, wild) -> {
            String text = pick(TEXTS, n, wild), other = new String(pick(TEXTS, n / 7, wild).toCharArray());
            return new Object[] {text.equals(other), text.compareTo(other), text.indexOf('r', n % 70 - 2),
                    text.indexOf(0x20ac), text + other, new String(text.getBytes(StandardCharsets.UTF_8), StandardCharsets.UTF_8),
                    text.substring(wild ? n % 5 : 0), new StringBuilder(text).append(other).reverse().toString()};
        });
        Phases.show("substrings", (n, wild) -> {
            String text = TEXTS[2] + TEXTS[4], wanted = text.substring(n % 110, n % 110 + n % 9) + (n % 13 == 0 ? "r" : "");
            return text.substring(0, text.length() - n % 37).indexOf(wanted, n % 131 - 3);
        });
        ByteBuffer[] buffers = {ByteBuffer.allocate(32), ByteBuffer.allocateDirect(32)};
        Phases.show("buffers", (n, wild) -> {
            ByteBuffer buffer = buffers[wild ? n % 2 : 0];
            buffer.putLong(n % (wild ? 27 : 24), n * 0x0102030405L).put(3, (byte) n);
            return buffer.getInt(n % 23) + buffer.getChar(1) + buffer.getShort(n % 5) + buffer.get(n % 31);
        });
        var atomics = new AtomicReferenceArray<String>(4);
        Phases.show("atomic references", (n, wild) -> {
            boolean isSet = atomics.compareAndSet(n % 4, pick(TEXTS, n / 5, wild), pick(TEXTS, n, wild));
            return isSet + atomics.getAndSet(n % (wild ? 5 : 3), pick(TEXTS, n / 3, wild));
        });
    }
}
