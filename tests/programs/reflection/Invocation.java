// gc-stress: 199
import java.lang.reflect.*;
import java.util.function.LongBinaryOperator;
import support.Show;

/** Reflective calls, fields, arrays and proxies convert their values and wrap their failures. */
public class Invocation {
    static final int CONSTANT = Integer.parseInt("1");
    private final char letter;
    double real;

    private Invocation(char letter) { this.letter = letter; }
    static String all(boolean z, byte b, char c, short s, int i, long j, float f, double d, Object o) {
        return "" + z + b + c + s + i + j + f + d + o;
    }
    long twice(long value) { return 2 * value; }
    static void fail() throws Exception { throw new Exception("inside"); }

    public static void main(String[] args) throws Exception {
        Invocation target = Invocation.class.getDeclaredConstructor(char.class).newInstance('x');
        Method all = Invocation.class.getDeclaredMethod("all", boolean.class, byte.class, char.class, short.class,
                int.class, long.class, float.class, double.class, Object.class);
        Method twice = Invocation.class.getDeclaredMethod("twice", long.class);
        Show.hot("every type", 1000, () -> all.invoke(null, true, (byte) -1, 'c', (byte) 2, 'A', 4, 5L, 6f, null));
        Show.hot("widening", 5000, () -> twice.invoke(target, 21));
        Show.thrownClass("narrowing", () -> twice.invoke(target, 1.5));
        Show.result("argument count", () -> twice.invoke(target));
        Show.result("receiver", () -> twice.invoke("text", 1));
        Show.result("thrown", () -> Invocation.class.getDeclaredMethod("fail").invoke(null));
        Show.result("virtual", () -> Object.class.getMethod("toString").invoke(12));
        Show.result("native", () -> Object.class.getMethod("getClass").invoke(args));
        Show.result(
                "caller sensitive", () -> Class.class.getMethod("forName", String.class).invoke(null, "Invocation"));
        Show.thrownClass("abstract", () -> Number.class.getConstructor().newInstance());
        Show.thrownClass("closed module", () -> String.class.getDeclaredField("value").setAccessible(true));

        Field real = Invocation.class.getDeclaredField("real"), letter = Invocation.class.getDeclaredField("letter");
        real.setInt(target, 3);
        Show.value("fields", real.get(target) + " " + letter.getInt(target));
        Show.run("final field", () -> letter.setChar(target, 'y'));
        letter.setAccessible(true);
        letter.setChar(target, 'y');
        Show.value("opened final field", target.letter);
        Show.run("static final field", () -> Invocation.class.getDeclaredField("CONSTANT").set(null, 2));

        Object longs = Array.newInstance(long.class, 2);
        Array.setChar(longs, 0, 'a');
        Array.set(longs, 1, (byte) -3);
        Show.value(
                "array", new Object[] {longs, Array.getDouble(longs, 1), Array.get(longs, 0), Array.getLength(longs)});
        Show.value("dimensions", Array.newInstance(int[].class, 2, 1));
        Show.thrownClass("array narrowing", () -> Array.getInt(longs, 0));
        Show.thrownClass("array index", () -> Array.get(longs, 2));
        Show.thrownClass("array element", () -> Array.set(new String[1], 0, 1));
        Show.thrownClass("not an array", () -> Array.getLength("text"));
        Show.thrownClass("array of void", () -> Array.newInstance(void.class, 1));

        var proxy = (LongBinaryOperator) Proxy.newProxyInstance(Invocation.class.getClassLoader(),
                new Class<?>[] {LongBinaryOperator.class}, (self, method, values) -> {
                    if (values == null) throw new Exception(method.getName());
                    return (long) values[0] - (long) values[1];
                });
        Show.hot("proxy", 5000, () -> proxy.applyAsLong(9, 2));
        Show.result("proxy failure", proxy::toString);
    }
}
