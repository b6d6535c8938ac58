// gc-stress: 499
import static java.lang.invoke.MethodHandles.*;
import static java.lang.invoke.MethodType.methodType;

import java.lang.invoke.*;
import java.nio.ByteOrder;
import java.util.List;
import support.Show;

/** Direct method handles of every kind, their combinators, and variable handles. */
public class Handles {
    static final int ROUNDS = 1500;
    static final MethodHandle ADD = find("add");
    static String label = "static";
    long total;

    static class Late {
        static { System.out.println("initialized"); }
        static int one() { return 1; }
    }

    static int add(int a, int b) { return a + b; }
    static int divide(int a, int b) { return a / b; }
    static boolean positive(int a) { return a > 0; }
    private double scale(long a, float b, double c, byte d) { return total + a * b + c * d; }
    public String toString() { return "overridden"; }

    static MethodHandle find(String name) {
        try {
            return lookup().findStatic(Handles.class, name, methodType(int.class, int.class, int.class));
        } catch (ReflectiveOperationException e) {
            throw new AssertionError(e);
        }
    }

    public static void main(String[] args) throws Throwable {
        Lookup lookup = lookup();
        Handles target = (Handles) lookup.findConstructor(Handles.class, methodType(void.class)).invokeExact();
        MethodHandle scale = lookup.findVirtual(
                Handles.class, "scale", methodType(double.class, long.class, float.class, double.class, byte.class));
        MethodHandle text = lookup.findVirtual(Object.class, "toString", methodType(String.class));
        MethodHandle size = lookup.findVirtual(List.class, "size", methodType(int.class));
        Show.hot("constant handle", 20 * ROUNDS, () -> (int) ADD.invokeExact(2, 3));
        Show.hot("private", ROUNDS, () -> (double) scale.invokeExact(target, 2L, 1.5f, 0.25, (byte) -4));
        Show.hot("virtual", ROUNDS, () -> text.invoke(target) + " " + text.invoke(7));
        Show.hot("interface", ROUNDS, () -> size.invoke(List.of(1, 2)));
        Show.result("special",
                ()
                        -> ((String) lookup
                                        .findSpecial(Object.class, "toString", methodType(String.class), Handles.class)
                                        .invoke(target))
                                .startsWith("Handles@"));
        Show.result("field", () -> lookup.findStaticGetter(Handles.class, "label", String.class).invoke());
        Show.result("wrong type", () -> (long) ADD.invokeExact(2, 3));
        Show.thrownClass("null receiver", () -> size.invoke(null));
        Show.thrownClass("missing", () -> lookup.findStatic(Handles.class, "absent", methodType(void.class)));
        Show.thrownClass("inaccessible", () -> lookup.findGetter(String.class, "hash", int.class));
        MethodHandle late = lookup.findStatic(Late.class, "one", methodType(int.class));
        Show.value("found", late.type() + " " + lookup.revealDirect(late));
        Show.result("first call", () -> late.invoke());

        MethodHandle guarded =
                guardWithTest(lookup.findStatic(Handles.class, "positive", methodType(boolean.class, int.class)), ADD,
                        find("divide"));
        MethodHandle caught = catchException(guarded, ArithmeticException.class,
                dropArguments(constant(int.class, -1), 0, ArithmeticException.class));
        Show.hot("guard and catch", ROUNDS,
                () -> List.of(caught.invoke(4, 2), caught.invoke(-4, 2), caught.invoke(-4, 0)));
        MethodHandle loop = countedLoop(constant(int.class, 10), constant(int.class, 100), ADD);
        Show.hot("loop", ROUNDS, () -> loop.invoke());
        MethodHandle chain =
                filterReturnValue(permuteArguments(find("divide"), ADD.type(), 1, 0), insertArguments(ADD, 0, 1000));
        Show.hot("spread, permute, bind", ROUNDS, () -> chain.invokeWithArguments(3, 12));
        Show.result("varargs",
                ()
                        -> lookup
                                .findStatic(
                                        String.class, "format", methodType(String.class, String.class, Object[].class))
                                .invoke("%s-%s", 1, 'c'));

        VarHandle total = lookup.findVarHandle(Handles.class, "total", long.class);
        VarHandle element = arrayElementVarHandle(String[].class),
                  view = byteArrayViewVarHandle(int[].class, ByteOrder.BIG_ENDIAN);
        Show.hot("field handle", ROUNDS, () -> {
            total.setRelease(target, 1L);
            return List.of(total.compareAndSet(target, 1L, 6L), total.getAndAdd(target, 4),
                    total.getAndBitwiseOr(target, 5L), target.total);
        });
        Show.hot("array handles", ROUNDS,
                ()
                        -> element.getAndSet(new String[] {"old"}, 0, "new") + " "
                        + view.get(new byte[] {0, 1, 2, 3, 4}, 1));
        Show.result("element index", () -> element.getVolatile(new String[1], 1));
    }
}
