// gc-stress: 499
import static java.lang.constant.ConstantDescs.*;
import static support.Assembler.*;

import java.lang.classfile.Label;
import java.lang.classfile.Opcode;
import java.lang.classfile.TypeKind;
import java.lang.classfile.instruction.DiscontinuedInstruction.JsrInstruction;
import java.lang.classfile.instruction.DiscontinuedInstruction.RetInstruction;
import java.lang.constant.DynamicConstantDesc;
import java.lang.invoke.MethodHandles;
import support.Assembler;
import support.Show;

/** Instructions and shapes of code that javac never writes. */
public class RareInstructions {
    static final int ROUNDS = 3000;
    static boolean flag;
    static byte small;
    static int bootstraps;

    static long constant(MethodHandles.Lookup lookup, String name, Class<?> type) {
        return name.length() + 100L * ++bootstraps;
    }

    public static void main(String[] args) throws Exception {
        var assembler = new Assembler(MethodHandles.lookup());
        var self = type("RareInstructions");
        Show.hot("swap", ROUNDS, assembler.method("()I", c -> c.bipush(7).iconst_2().nop().swap().isub().ireturn()));
        Show.hot("dup2 of two ints", ROUNDS,
                assembler.method("()I", c -> c.iconst_5().iconst_3().dup2().imul().isub().isub().ireturn()));
        Show.hot("dup_x2 over a long", ROUNDS,
                assembler.method("()I", c -> c.lconst_1().iconst_4().dup_x2().pop().l2i().isub().ireturn()));
        Show.hot("dup2_x2 of four ints", ROUNDS,
                assembler.method("()I",
                        c
                        -> c.iconst_1()
                                .iconst_2()
                                .iconst_3()
                                .iconst_5()
                                .dup2_x2()
                                .isub()
                                .imul()
                                .isub()
                                .imul()
                                .isub()
                                .ireturn()));
        Show.hot("wide locals", ROUNDS,
                assembler.method("()D",
                        c
                        -> c.dconst_1()
                                .dstore(400)
                                .iconst_2()
                                .istore(300)
                                .iinc(300, -1000)
                                .iload(300)
                                .i2d()
                                .dload(400)
                                .dadd()
                                .dreturn()));
        Show.hot("values left on the stack", ROUNDS,
                assembler.method("()I", c -> c.dconst_1().aconst_null().iconst_3().ireturn()));
        Show.hot("narrowed fields", ROUNDS,
                assembler.method("()I",
                        c
                        -> c.iconst_2()
                                .putstatic(self, "flag", CD_boolean)
                                .sipush(384)
                                .putstatic(self, "small", CD_byte)
                                .getstatic(self, "flag", CD_boolean)
                                .getstatic(self, "small", CD_byte)
                                .iadd()
                                .ireturn()));
        Show.hot("narrowed boolean element", ROUNDS,
                assembler.method("()I",
                        c
                        -> c.iconst_1()
                                .newarray(TypeKind.BOOLEAN)
                                .dup()
                                .iconst_0()
                                .iconst_3()
                                .bastore()
                                .iconst_0()
                                .baload()
                                .ireturn()));
        Show.hot("narrowed return", ROUNDS, assembler.method("()B", c -> c.sipush(0x1ff).ireturn()));
        Show.hot("method type constant", ROUNDS,
                assembler.method("()Ljava/lang/Object;", c -> c.ldc(signature("(I[J)V")).areturn()));
        Show.hot("dynamic constant", ROUNDS,
                assembler.method("()J",
                        c
                        -> c.ldc(DynamicConstantDesc.ofNamed(
                                         ofConstantBootstrap(self, "constant", CD_long), "name", CD_long))
                                .lreturn()));
        Show.hot("subroutine", ROUNDS, assembler.method(OLD_VERSION, "()I", c -> {
            Label triple = c.newLabel();
            c.iconst_2()
                    .istore(0)
                    .with(JsrInstruction.of(triple))
                    .iinc(0, 1)
                    .with(JsrInstruction.of(Opcode.JSR_W, triple))
                    .iload(0)
                    .ireturn();
            c.labelBinding(triple).astore(1).iload(0).iconst_3().imul().istore(0).with(RetInstruction.of(1));
        }));
        Show.hot("loop with two entries and a live stack", ROUNDS, assembler.method(OLD_VERSION, "()I", c -> {
            Label first = c.newLabel(), second = c.newLabel();
            c.iconst_0().istore(0).iconst_1().getstatic(self, "small", CD_byte).ifne(second);
            c.labelBinding(first).iconst_3().imul();
            c.labelBinding(second).iload(0).iadd().iinc(0, 1).iload(0).bipush(50).if_icmplt(first);
            Label end = c.newLabel();
            c.goto_w(end).labelBinding(end).ireturn();
        }));
        Show.hot("locks released out of order", ROUNDS,
                assembler.method("()I",
                        c
                        -> c.ldc("a")
                                .monitorenter()
                                .ldc("b")
                                .monitorenter()
                                .ldc("a")
                                .monitorexit()
                                .ldc("b")
                                .monitorexit()
                                .iconst_1()
                                .ireturn()));
        Show.thrownClass("exit without enter", assembler.method("()V", c -> c.ldc("a").monitorexit().return_())::get);
    }
}
