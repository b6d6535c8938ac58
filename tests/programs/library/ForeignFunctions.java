// options: --enable-native-access=ALL-UNNAMED
// gc-stress: 1999
import static java.lang.foreign.ValueLayout.*;

import java.lang.foreign.*;
import java.lang.invoke.*;
import java.util.Arrays;
import support.Show;

/** Downcalls and upcalls, with arguments and results in every kind of place. */
public class ForeignFunctions {
    static final Linker LINKER = Linker.nativeLinker();
    static final StructLayout MIXED = MemoryLayout.structLayout(JAVA_DOUBLE, JAVA_LONG);

    static MethodHandle libc(String name, FunctionDescriptor type, Linker.Option... options) {
        return LINKER.downcallHandle(LINKER.defaultLookup().findOrThrow(name), type, options);
    }

    static MemorySegment upcall(String name, FunctionDescriptor type) throws Exception {
        var target = MethodHandles.lookup().findStatic(ForeignFunctions.class, name, type.toMethodType());
        return LINKER.upcallStub(target, type, Arena.global());
    }

    static double many(byte a, float b, short c, int d, long e, int f, char g, boolean h, long i) {
        return a + b + c + d + e + f + g + (h ? 0.25 : 0) + i;
    }

    static MemorySegment pair(long seed) {
        MemorySegment pair = Arena.ofAuto().allocate(MIXED);
        pair.set(JAVA_DOUBLE, 0, seed / 2.0);
        pair.set(JAVA_LONG, 8, -seed);
        return pair;
    }

    static MemorySegment onNativeThread(MemorySegment argument) {
        System.gc();
        Show.value("attached as daemon", Thread.currentThread().isDaemon());
        return argument;
    }

    public static void main(String[] args) throws Throwable {
        Arena arena = Arena.ofAuto();
        MemorySegment text = arena.allocate(64);
        var format = FunctionDescriptor.of(JAVA_INT, ADDRESS, ADDRESS, JAVA_DOUBLE, JAVA_INT, JAVA_INT, JAVA_INT,
                JAVA_INT, JAVA_LONG);
        libc("sprintf", format, Linker.Option.firstVariadicArg(2))
                .invoke(text, arena.allocateFrom("%.1f %d %d %d %d %ld"), 0.5, 1, 2, 3, 4, 5L << 32);
        Show.value("variadic", text.getString(0));

        var quotient = FunctionDescriptor.of(MemoryLayout.structLayout(JAVA_LONG, JAVA_LONG), JAVA_LONG, JAVA_LONG);
        var both = (MemorySegment) libc("ldiv", quotient).invoke(arena, 47L, 5L);
        Show.value("two registers", Arrays.toString(both.toArray(JAVA_LONG)));

        MemorySegment state = arena.allocate(Linker.Option.captureStateLayout());
        var close = libc("close", FunctionDescriptor.of(JAVA_INT, JAVA_INT), Linker.Option.captureCallState("errno"));
        Show.value("errno", close.invoke(state, -1) + " " + state.get(JAVA_INT, 0));

        byte[] heap = new byte[6];
        libc("memset", FunctionDescriptor.ofVoid(ADDRESS, JAVA_INT, JAVA_LONG), Linker.Option.critical(true))
                .invoke(MemorySegment.ofArray(heap).asSlice(2), 7, 3L);
        Show.value("heap segment", Arrays.toString(heap));

        var many = FunctionDescriptor.of(JAVA_DOUBLE, JAVA_BYTE, JAVA_FLOAT, JAVA_SHORT, JAVA_INT, JAVA_LONG, JAVA_INT,
                JAVA_CHAR, JAVA_BOOLEAN, JAVA_LONG);
        Show.value("round trip",
                LINKER.downcallHandle(upcall("many", many), many)
                        .invoke((byte) -1, 0.5f, (short) -20, 300, 4000L, 50000, '\uffff', true, 1L << 40));

        var pair = FunctionDescriptor.of(MIXED, JAVA_LONG);
        var returned = (MemorySegment) LINKER.downcallHandle(upcall("pair", pair), pair).invoke(arena, 9L);
        Show.value("mixed registers", returned.get(JAVA_DOUBLE, 0) + " " + returned.get(JAVA_LONG, 8));

        MemorySegment id = arena.allocate(JAVA_LONG), result = arena.allocate(JAVA_LONG);
        libc("pthread_create", FunctionDescriptor.of(JAVA_INT, ADDRESS, ADDRESS, ADDRESS, JAVA_LONG))
                .invoke(id, MemorySegment.NULL, upcall("onNativeThread", FunctionDescriptor.of(ADDRESS, ADDRESS)), 42L);
        libc("pthread_join", FunctionDescriptor.of(JAVA_INT, JAVA_LONG, ADDRESS)).invoke(id.get(JAVA_LONG, 0), result);
        Show.value("joined", result.get(JAVA_LONG, 0));
    }
}
