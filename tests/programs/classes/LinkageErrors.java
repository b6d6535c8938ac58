// gc-stress: 499
import static java.lang.classfile.ClassFile.*;
import static java.lang.constant.ConstantDescs.*;
import static support.Assembler.*;

import java.lang.classfile.ClassBuilder;
import java.lang.classfile.CodeBuilder;
import java.lang.constant.ClassDesc;
import java.lang.invoke.MethodHandles;
import java.util.function.Consumer;
import support.Assembler;
import support.Show;

/** Code compiled against classes that have since changed fails when it is reached, and each time in the same way. */
public class LinkageErrors {
    static class Target {
        static int shared;
        final int fixed = Integer.parseInt("1");
        private static int secret;
        static void function() {}
        void method() {}
        private static void hidden() {}
    }
    interface Left {
        default void both() {}
    }
    interface Right {
        default void both() {}
    }
    static sealed class Closed permits Permitted {}
    static final class Permitted extends Closed {}
    static class Firm {
        final void firm() {}
    }

    static final Assembler assembler = new Assembler(MethodHandles.lookup());
    static final ClassDesc TARGET = type("LinkageErrors$Target"), RUNNABLE = type("java.lang.Runnable");

    static void link(String label, Consumer<CodeBuilder> code) throws Exception {
        Show.hot(label, 3, assembler.method("()V", code.andThen(CodeBuilder::return_)));
    }

    static CodeBuilder create(CodeBuilder code, ClassDesc type) {
        return code.new_(type).dup().invokespecial(type, INIT_NAME, MTD_void);
    }

    static ClassBuilder constructible(ClassBuilder made) {
        return made.withMethodBody(
                INIT_NAME, MTD_void, 0, c -> c.aload(0).invokespecial(CD_Object, INIT_NAME, MTD_void).return_());
    }

    public static void main(String[] args) throws Exception {
        link("missing class", c -> c.new_(type("Absent")));
        link("missing class of null", c -> c.aconst_null().checkcast(type("Absent")).instanceOf(type("Absent")));
        link("missing field", c -> c.getstatic(TARGET, "shared", CD_long));
        link("missing method", c -> c.iconst_0().invokestatic(TARGET, "function", signature("(I)V")));
        link("static field as instance", c -> create(c, TARGET).getfield(TARGET, "shared", CD_int));
        link("instance field as static", c -> c.getstatic(TARGET, "fixed", CD_int));
        link("static method as virtual", c -> create(c, TARGET).invokevirtual(TARGET, "function", MTD_void));
        link("virtual method as static", c -> c.invokestatic(TARGET, "method", MTD_void));
        link("class as interface", c -> create(c, TARGET).invokeinterface(TARGET, "method", MTD_void));
        link("interface as class", c -> c.aconst_null().invokevirtual(RUNNABLE, "run", MTD_void));
        link("interface not implemented", c -> create(c, TARGET).invokeinterface(RUNNABLE, "run", MTD_void));
        link("new of an interface", c -> c.new_(RUNNABLE));
        link("private field", c -> c.getstatic(TARGET, "secret", CD_int));
        link("private method", c -> c.invokestatic(TARGET, "hidden", MTD_void));
        link("final field", c -> create(c, TARGET).iconst_0().putfield(TARGET, "fixed", CD_int));
        link("package-private class", c -> c.ldc(type("java.lang.AbstractStringBuilder")));
        Show.thrownClass(
                "unexported class", assembler.method("()V", c -> c.ldc(type("jdk.internal.misc.VM")).return_())::get);

        assembler.define("Lazy", made -> constructible(made).withInterfaceSymbols(RUNNABLE));
        link("abstract method", c -> create(c, type("Lazy")).invokeinterface(RUNNABLE, "run", MTD_void));
        assembler.define("Torn",
                made
                -> constructible(made).withInterfaceSymbols(type("LinkageErrors$Left"), type("LinkageErrors$Right")));
        Show.thrownClass("conflicting defaults",
                assembler.method("()V",
                        c -> create(c, type("Torn")).invokevirtual(type("Torn"), "both", MTD_void).return_())::get);

        Show.result("duplicate", () -> assembler.define("Lazy", made -> {}));
        Show.result(
                "missing superclass", () -> assembler.define("Orphan", made -> made.withSuperclass(type("Absent"))));
        Show.result("final superclass", () -> assembler.define("Text", made -> made.withSuperclass(CD_String)));
        Show.result("interface as superclass", () -> assembler.define("Odd", made -> made.withSuperclass(RUNNABLE)));
        Show.result(
                "class as superinterface", () -> assembler.define("Odder", made -> made.withInterfaceSymbols(TARGET)));
        Show.thrownClass("sealed superclass",
                () -> assembler.define("Intruder", made -> made.withSuperclass(type("LinkageErrors$Closed"))));
        Show.thrownClass("own superclass", () -> assembler.define("Loop", made -> made.withSuperclass(type("Loop"))));
        Show.result("final method",
                ()
                        -> assembler.define("Bender",
                                made
                                -> made.withSuperclass(type("LinkageErrors$Firm"))
                                        .withMethodBody("firm", MTD_void, 0, CodeBuilder::return_)));
    }
}
