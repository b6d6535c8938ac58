import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.reflect.Constructor;
import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.util.function.IntUnaryOperator;

/** Reflection and method handles. */
class Invoking {
    static final MethodHandle CONSTANT = find("twice");
    static MethodHandle[] variable = {find("twice"), find("next"), MethodHandles.filterReturnValue(CONSTANT, CONSTANT)};

    int value;

    Invoking(int value) {
        this.value = value;
    }

    static int twice(int x) {
        return 2 * x;
    }

    static int next(int x) {
        return x + 1;
    }

    static MethodHandle find(String name) {
        try {
            return MethodHandles.lookup().findStatic(Invoking.class, name, MethodType.methodType(int.class, int.class));
        } catch (ReflectiveOperationException e) {
            throw new AssertionError(e);
        }
    }

    static long members(int count) throws Exception {
        Method method = Invoking.class.getDeclaredMethod("twice", int.class);
        Constructor<Invoking> constructor = Invoking.class.getDeclaredConstructor(int.class);
        Field field = Invoking.class.getDeclaredField("value");
        long sum = 0;
        for (int i = 0; i < count; i++) {
            sum += field.getInt(constructor.newInstance(method.invoke(null, i)));
        }
        return sum;
    }

    static long lookups(int count) throws Exception {
        long sum = 0;
        for (int i = 0; i < count; i++) {
            Class<?> type = Class.forName(i % 2 == 0 ? "java.util.ArrayList" : "java.util.HashMap");
            sum += type.getMethod("size").getModifiers() + type.getInterfaces().length + type.getSimpleName().length();
        }
        return sum;
    }

    static long proxy(int count) {
        Class<?>[] types = {IntUnaryOperator.class};
        var operator = (IntUnaryOperator) Proxy.newProxyInstance(null, types, (self, method, args) -> args[0]);
        long sum = 0;
        for (int i = 0; i < count; i++) {
            sum += operator.applyAsInt(i) ^ sum >> 3;
        }
        return sum;
    }

    static long constantHandle(int count) throws Throwable {
        int x = 1;
        for (int i = 0; i < count; i++) {
            x ^= (int) CONSTANT.invokeExact(x + i);
        }
        return x;
    }

    static long variableHandle(int count) throws Throwable {
        long sum = 0;
        for (int i = 0; i < count; i++) {
            sum += (int) variable[i % variable.length].invokeExact(i);
        }
        return sum;
    }
}
