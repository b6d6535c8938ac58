// gc-stress: 211
import java.lang.invoke.MethodHandles;
import java.lang.ref.WeakReference;
import java.lang.reflect.Array;
import java.util.function.IntUnaryOperator;

/** A class goes once nothing needs it, and not before. */
public class Unloading {
    public static class Counter implements IntUnaryOperator {
        static final int[] CALLS = new int[1];

        @Override
        public int applyAsInt(int value) {
            if (value == -1) {
                throw new IllegalStateException();
            }
            return ++CALLS[0];
        }

        /** Only this frame refers to the class meanwhile. */
        public static void collectWhileRunning() {
            CALLS[0] = 7;
            System.gc();
            System.gc();
            System.out.println("a running method keeps its statics: " + CALLS[0]);
        }
    }

    static byte[] bytes;

    static Class<?> inOwnLoader() {
        return new ClassLoader(null) {
            Class<?> define() {
                return defineClass(null, bytes, 0, bytes.length);
            }
        }.define();
    }

    static Class<?> hidden(MethodHandles.Lookup.ClassOption... options) throws Exception {
        return MethodHandles.lookup().defineHiddenClass(bytes, true, options).lookupClass();
    }

    static IntUnaryOperator instanceOf(Class<?> type) throws Exception {
        return (IntUnaryOperator) type.getConstructor().newInstance();
    }

    static int exercise(IntUnaryOperator operator, int calls) {
        int last = 0;
        for (int i = 0; i < calls; i++) {
            last = operator.applyAsInt(i);
        }
        return last;
    }

    static WeakReference<Class<?>> afterHotUse(Class<?> type) throws Exception {
        exercise(instanceOf(type), 300_000);
        return new WeakReference<>(type);
    }

    static boolean isCollected(WeakReference<?> reference) throws InterruptedException {
        for (int i = 0; i < 8 && !reference.refersTo(null); i++) {
            System.gc();
            Thread.sleep(10);
        }
        return reference.refersTo(null);
    }

    static Throwable thrownBy(Class<?> type) throws Exception {
        try {
            instanceOf(type).applyAsInt(-1);
            return null;
        } catch (IllegalStateException e) {
            return e;
        }
    }

    public static void main(String[] args) throws Throwable {
        try (var stream = Unloading.class.getResourceAsStream("Unloading$Counter.class")) {
            bytes = stream.readAllBytes();
        }
        System.out.println("own loader: " + isCollected(afterHotUse(inOwnLoader())));
        System.out.println("hidden: " + isCollected(afterHotUse(hidden())));
        System.out.println("strong hidden: " + isCollected(afterHotUse(hidden(MethodHandles.Lookup.ClassOption.STRONG))));

        IntUnaryOperator survivor = instanceOf(inOwnLoader());
        exercise(survivor, 300_000);
        System.out.println("with an instance: " + isCollected(new WeakReference<>(survivor.getClass())));
        System.out.println("statics: " + exercise(survivor, 1));

        Object array = Array.newInstance(hidden(), 0, 0);
        System.out.println("with an array: " + isCollected(new WeakReference<>(array.getClass().componentType())));
        System.out.println(array.getClass().componentType().componentType().arrayType().arrayType() == array.getClass());

        inOwnLoader().getMethod("collectWhileRunning").invoke(null);
        Throwable thrown = thrownBy(inOwnLoader());
        System.gc();
        System.out.println(thrown.getStackTrace()[0].getClassName() + "." + thrown.getStackTrace()[0].getMethodName());
    }
}
