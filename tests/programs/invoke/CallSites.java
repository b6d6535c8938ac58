// gc-stress: 499
import static java.lang.constant.ConstantDescs.*;
import static support.Assembler.*;

import java.lang.constant.DynamicCallSiteDesc;
import java.lang.invoke.*;
import support.Assembler;
import support.Show;

/** Each invokedynamic instruction links once, keeps its failure, and follows a changed target even from hot code. */
public class CallSites {
    static final MutableCallSite SITE = new MutableCallSite(MethodHandles.constant(int.class, 1));
    static final MethodHandle INVOKER = SITE.dynamicInvoker();

    static CallSite link(MethodHandles.Lookup caller, String name, MethodType type, Object... constants)
            throws Exception {
        Show.value("linking " + name + type, constants);
        if (name.equals("broken")) throw new Exception("refused");
        return SITE;
    }

    static DynamicCallSiteDesc site(String name) {
        return DynamicCallSiteDesc.of(
                ofCallsiteBootstrap(type("CallSites"), "link", CD_CallSite, CD_Object.arrayType()), name,
                signature("()I"), 1, 2L, 3f, 4d, "five", CD_String, MTD_void);
    }

    static long sum(int count, int changeAt) throws Throwable {
        long sum = 0;
        for (int i = 0; i < count; i++) {
            if (i == changeAt) SITE.setTarget(MethodHandles.constant(int.class, 1000));
            sum += (int) INVOKER.invokeExact();
        }
        return sum;
    }

    public static void main(String[] args) throws Throwable {
        var assembler = new Assembler(MethodHandles.lookup());
        var twice = assembler.method(
                "()I", c -> c.invokedynamic(site("twice")).invokedynamic(site("twice")).iadd().ireturn());
        Show.hot("two sites", 20_000, twice);
        Show.hot("hot invoker", 300, () -> sum(1000, -1));
        Show.value("changed within the loop", sum(300_000, 299_990));
        Show.result("two sites afterwards", twice);
        var broken = assembler.method("()I", c -> c.invokedynamic(site("broken")).ireturn());
        Show.result("failure", broken);
        Show.thrownClass("failure again", broken::get);
    }
}
