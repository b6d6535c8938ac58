// gc-stress: 499
import static java.lang.constant.ConstantDescs.*;
import static support.Assembler.*;

import java.lang.classfile.CodeBuilder;
import java.lang.invoke.MethodHandles;
import java.util.function.Consumer;
import support.Assembler;
import support.Show;

/** Ill-typed code throws VerifyError before it runs. */
public class Verification {
    static final Assembler assembler = new Assembler(MethodHandles.lookup());

    static void verify(String label, Consumer<CodeBuilder> code) {
        Show.thrownClass(label, () -> assembler.method("()I", code).get());
    }

    public static void main(String[] args) {
        verify("well typed", c -> c.iconst_1().ireturn());
        verify("int as a reference", c -> c.iconst_1().arraylength().ireturn());
        verify("reference as an int", c -> c.ldc("text").ireturn());
        verify("half of a long", c -> c.lconst_1().pop().ireturn());
        verify("unset local", c -> c.iload(0).ireturn());
        verify("wrong return", c -> c.return_());
        verify("falls off the end", c -> c.iconst_1().pop());
        verify("wrong receiver", c -> c.ldc("text").invokevirtual(CD_Integer, "intValue", signature("()I")).ireturn());
        verify("wrong element", c -> c.iconst_1().anewarray(CD_String).iconst_0().iaload().ireturn());
        verify("uninitialized object",
                c -> c.new_(CD_Object).invokevirtual(CD_Object, "hashCode", signature("()I")).ireturn());
        verify("throws a string", c -> c.ldc("text").athrow());
        verify("branch without a frame", c -> c.iconst_0().ifThen(then -> then.nop()).iconst_1().ireturn());
    }
}
