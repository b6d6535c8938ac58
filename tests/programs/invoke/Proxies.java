import java.lang.invoke.MethodHandleProxies;
import java.lang.invoke.MethodHandles;
import java.util.function.IntSupplier;

/** Uses what the initializers of other classes leave behind, which a boot snapshot has to keep or repeat. */
public class Proxies {
    public static void main(String[] args) {
        var three = MethodHandles.constant(int.class, 3);
        IntSupplier proxy = MethodHandleProxies.asInterfaceInstance(IntSupplier.class, three);
        System.out.println(proxy.getAsInt() + " " + (MethodHandleProxies.wrapperInstanceTarget(proxy) == three));
        System.out.println(ClassLoader.getSystemClassLoader().isRegisteredAsParallelCapable());
        System.out.println(ClassLoader.getPlatformClassLoader().isRegisteredAsParallelCapable());
    }
}
