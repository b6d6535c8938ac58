package support;

import static java.lang.classfile.ClassFile.ACC_PUBLIC;
import static java.lang.classfile.ClassFile.ACC_STATIC;

import java.lang.classfile.ClassBuilder;
import java.lang.classfile.ClassFile;
import java.lang.classfile.CodeBuilder;
import java.lang.constant.ClassDesc;
import java.lang.constant.MethodTypeDesc;
import java.lang.invoke.MethodHandles;
import java.lang.reflect.InvocationTargetException;
import java.util.function.Consumer;

/** Defines classes that javac would not write, in the unnamed package of the application's loader. */
public final class Assembler {
    /** Verified by type inference, so it needs no stack maps, and may hold jsr and ret. */
    public static final int OLD_VERSION = 49;

    private final MethodHandles.Lookup lookup;
    private int count;

    public Assembler(MethodHandles.Lookup lookup) { this.lookup = lookup; }

    public static ClassDesc type(String name) { return ClassDesc.of(name); }

    public static MethodTypeDesc signature(String descriptor) { return MethodTypeDesc.ofDescriptor(descriptor); }

    /** The code gets no stack maps. */
    public Class<?> define(String name, Consumer<ClassBuilder> members) throws IllegalAccessException {
        return lookup.defineClass(ClassFile.of(ClassFile.StackMapsOption.DROP_STACK_MAPS).build(type(name), members));
    }

    /** A fresh class whose static method `run` has this code. */
    public Show.Value method(int version, String descriptor, Consumer<CodeBuilder> code) throws Exception {
        var method = define("Made" + ++count,
                made
                -> made.withFlags(ACC_PUBLIC)
                        .withVersion(version, 0)
                        .withMethodBody("run", signature(descriptor), ACC_PUBLIC | ACC_STATIC, code))
                             .getMethod("run");
        return () -> {
            try {
                return method.invoke(null);
            } catch (InvocationTargetException e) {
                throw e.getCause();
            }
        };
    }

    public Show.Value method(String descriptor, Consumer<CodeBuilder> code) throws Exception {
        return method(ClassFile.JAVA_25_VERSION, descriptor, code);
    }
}
