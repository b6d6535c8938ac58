import java.lang.invoke.*;
import java.lang.module.*;
import java.lang.reflect.*;
import java.nio.ByteBuffer;
import java.util.*;

/** The errors and corner cases of the natives behind reflection, class definition, modules and method handles. */
public class EdgeCases {
    interface Action { Object run() throws Throwable; }
    interface Greeter { default String greet() { return "default"; } String name(); }
    abstract static class Partial implements Greeter { }
    static class Whole extends Partial { public String name() { return "whole"; } }
    static class Member { private int secret; static int shared; Member(int x) { } }
    static class Derived extends Member { Derived() { super(1); } }

    static void show(String what, Action action) {
        try {
            System.out.println(what + ": " + action.run());
        } catch (Throwable t) {
            String text = t.toString().replaceAll("@\\p{XDigit}+", "@N");
            System.out.println(what + ": " + text + (t.getCause() == null ? "" : " <- " + t.getCause().getClass().getName()));
        }
    }

    static byte[] bytesOf(String name) throws Exception {
        try (var in = EdgeCases.class.getResourceAsStream(name + ".class")) { return in.readAllBytes(); }
    }

    static class Definer extends ClassLoader {
        Definer() { super(null); }
        Class<?> range(byte[] bytes, int offset, int length) { return defineClass(null, bytes, offset, length); }
        Class<?> buffer(String name, ByteBuffer bytes) { return defineClass(name, bytes, null); }
        Class<?> loaded(String name) { return findLoadedClass(name); }
    }

    static void arrays() {
        show("length of object", () -> Array.getLength("x"));
        show("getInt of objects", () -> Array.getInt(new Integer[] {1}, 0));
        show("getInt of longs", () -> Array.getInt(new long[1], 0));
        show("getFloat of longs", () -> Array.getFloat(new long[] {Long.MAX_VALUE}, 0));
        show("getShort of chars", () -> Array.getShort(new char[1], 0));
        show("getInt of chars", () -> Array.getInt(new char[] {'\uffff'}, 0));
        show("get beyond", () -> Array.get(new int[1], 1));
        show("set null int", () -> { Array.set(new int[1], 0, null); return null; });
        show("set string int", () -> { Array.set(new int[1], 0, "x"); return null; });
        show("set wrong class", () -> { Array.set(new String[1], 0, 1); return null; });
        show("setInt of objects", () -> { Array.setInt(new Object[1], 0, 1); return null; });
        show("setByte of doubles", () -> { double[] a = {0}; Array.setByte(a, 0, (byte) -3); return a[0]; });
        show("void array", () -> Array.newInstance(void.class, 1));
        show("negative", () -> Array.newInstance(int.class, 0, -2));
        show("no dimensions", () -> Array.newInstance(int.class, new int[0]));
        show("256 dimensions", () -> Array.newInstance(int[].class, new int[255]));
    }

    static void names() {
        for (String name : List.of("", "java/lang/String", "no.Such", "[Lno.Such;", "[V", "[I;", "[[Ljava.lang.String;", "int", "java..lang")) {
            show("forName " + name, () -> Class.forName(name, false, null));
        }
        for (Class<?> type : List.of(int.class, void.class, int[].class, Member[][].class, Greeter.class)) {
            show(type.getName(), () -> Arrays.asList(type.getModifiers(), type.accessFlags(), type.getSuperclass(),
                    List.of(type.getInterfaces()), type.getDeclaredFields().length, type.getDeclaringClass(), type.getNestHost()));
        }
    }

    static void definitions() throws Exception {
        byte[] bytes = bytesOf("EdgeCases$Member");
        show("bad range", () -> new Definer().range(bytes, 5, bytes.length));
        show("wrong name", () -> new Definer().buffer("a.Other", ByteBuffer.wrap(bytes)));
        var definer = new Definer();
        show("direct buffer", () -> definer.buffer(null, ByteBuffer.allocateDirect(bytes.length + 3).position(3).put(bytes).position(3)));
        show("loaded", () -> definer.loaded("EdgeCases$Member") + " " + definer.loaded("EdgeCases"));
        show("outer missing", () -> definer.loaded("EdgeCases$Member").getDeclaringClass());
        show("lone nest", () -> List.of(definer.loaded("EdgeCases$Member").getNestMembers()));
        Class<?> hidden = MethodHandles.lookup().defineHiddenClass(bytes, false).lookupClass();
        show("hidden array name", () -> hidden.arrayType().getName().replaceAll("0x\\p{XDigit}+", "N"));
        show("hidden by name", () -> definer.loaded(hidden.getName()));
    }

    static ModuleLayer layer(String module, String pkg, ClassLoader loader) {
        var reference = new ModuleReference(ModuleDescriptor.newModule(module).packages(Set.of(pkg)).build(), null) {
            public ModuleReader open() { throw new UnsupportedOperationException(); }
        };
        var finder = new ModuleFinder() {
            public Optional<ModuleReference> find(String name) { return Optional.<ModuleReference>of(reference).filter(r -> name.equals(module)); }
            public Set<ModuleReference> findAll() { return Set.of(reference); }
        };
        return ModuleLayer.boot().defineModules(ModuleLayer.boot().configuration().resolve(finder, ModuleFinder.of(), Set.of(module)), name -> loader);
    }

    static void modules() {
        var loader = new Definer();
        show("first module", () -> layer("m", "p.q", loader));
        show("same name", () -> layer("m", "r", loader));
        show("same package", () -> layer("n", "p.q", loader));
        // A proxy of the boot loader is in a package that has no location.
        Proxy.newProxyInstance(null, new Class<?>[] {Runnable.class}, (proxy, method, arguments) -> null);
        show("null packages", () -> Arrays.stream(Package.getPackages()).filter(Objects::isNull).count());
        show("java package", () -> layer("o", "java.x", loader));
    }

    static void handles() {
        var lookup = MethodHandles.lookup();
        var text = MethodType.methodType(String.class);
        for (String name : List.of("greet", "name")) {
            show("inherited " + name, () -> {
                MethodHandle handle = lookup.findVirtual(Partial.class, name, text);
                return handle.invoke(new Whole()) + " " + lookup.revealDirect(handle);
            });
        }
        show("Object method of interface", () -> lookup.revealDirect(lookup.findVirtual(Greeter.class, "toString", text)));
        show("clone of array", () -> ((int[]) (Object) lookup.findVirtual(int[].class, "clone", MethodType.methodType(Object.class)).invoke(new int[3])).length);
        show("static of virtual", () -> lookup.findStatic(Whole.class, "name", text));
        show("virtual of static", () -> lookup.findVirtual(EdgeCases.class, "handles", MethodType.methodType(void.class)));
        show("missing method", () -> lookup.findVirtual(Whole.class, "none", text));
        show("inherited constructor", () -> lookup.findConstructor(Derived.class, MethodType.methodType(void.class, int.class)));
        show("static getter of instance field", () -> lookup.findStaticGetter(Member.class, "secret", int.class));
        show("missing field", () -> lookup.findGetter(Member.class, "secret", long.class));
        show("inherited static", () -> lookup.revealDirect(lookup.findStaticSetter(Derived.class, "shared", int.class)));
        show("private of another nest", () -> lookup.findGetter(String.class, "hash", int.class));
    }

    public static void main(String[] args) throws Exception {
        arrays();
        names();
        definitions();
        modules();
        handles();
    }
}
