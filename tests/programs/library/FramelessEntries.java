import java.lang.reflect.Array;
import java.nio.CharBuffer;
import java.nio.charset.StandardCharsets;
import java.util.*;
import java.util.concurrent.Callable;

/** Library methods that run without a frame, at each length around their chunk sizes, and where they must throw. */
public class FramelessEntries {
    static class Cell implements Cloneable {
        long number = 7;
        Object text = "text";

        Cell copy() throws CloneNotSupportedException { return (Cell) clone(); }
    }

    static class Single {
        Object copy() throws CloneNotSupportedException { return clone(); }
    }

    static void show(String name, Callable<Object> action) {
        try {
            System.out.println(name + ": " + action.call());
        } catch (Exception e) {
            System.out.println(name + ": " + e);
        }
    }

    static long strings(char odd) {
        long sum = 0;
        for (int length = 1; length < 80; length++) {
            for (int at = 0; at < length; at++) {
                char[] chars = new char[length];
                for (int i = 0; i < length; i++) chars[i] = (char) ('a' + i % 20);
                String plain = new String(chars);
                chars[at] = odd;
                String text = new String(chars), wide = new StringBuilder("\u20ac").append(text).toString();
                byte[] utf8 = text.getBytes(StandardCharsets.UTF_8);
                sum = 31 * sum + Objects.hash(text, wide, text.equals(plain), text.equals(wide.substring(1)),
                        text.indexOf(odd), text.indexOf(odd, at + 1), Arrays.hashCode(text.toCharArray()),
                        Arrays.hashCode(utf8), new String(utf8, StandardCharsets.UTF_8),
                        Arrays.hashCode(wide.getBytes(StandardCharsets.ISO_8859_1)),
                        StandardCharsets.US_ASCII.encode(CharBuffer.wrap(chars)),
                        Arrays.hashCode(text.chars().map(c -> -c * 1000).toArray()));
            }
        }
        return sum;
    }

    public static void main(String[] arguments) {
        for (char odd : "z\u0080\u00ff\u0100\uff7f".toCharArray()) show("strings", () -> strings(odd));
        show("short target", () -> { "abcdef".getChars(0, 6, new char[5], 0); return "copied"; });
        for (int length : new int[] {0, 1, 5, 123, 124, 125, 3000}) {
            Integer[] boxes = new Integer[length];
            Arrays.setAll(boxes, i -> i * 100);
            System.identityHashCode(boxes);
            synchronized (boxes) {
                Integer[] copy = boxes.clone();
                show("clone " + length, () -> Arrays.equals(copy, boxes) + " " + Thread.holdsLock(copy));
            }
        }
        show("clone instance", () -> new Cell().copy().number + " " + new Cell().copy().text);
        show("not cloneable", () -> new Single().copy());
        show("new array", () -> Arrays.toString((long[]) Array.newInstance(long.class, 3)));
        show("new nested array", () -> Array.newInstance(Cell[].class, 2).getClass());
        show("negative length", () -> Array.newInstance(byte.class, -1));
        show("void elements", () -> Array.newInstance(void.class, 1));
    }
}
