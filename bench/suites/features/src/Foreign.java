import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_INT;

import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.SymbolLookup;
import java.lang.invoke.MethodHandle;
import java.nio.file.Path;

/** Downcalls and upcalls of the foreign function API. */
class Foreign {
    static final Linker LINKER = Linker.nativeLinker();
    static final SymbolLookup LIBRARY =
            SymbolLookup.libraryLookup(Path.of(System.getProperty("java.library.path"), "libfeatures.so"), Arena.global());
    static final MethodHandle ADD =
            LINKER.downcallHandle(LIBRARY.findOrThrow("add"), FunctionDescriptor.of(JAVA_INT, JAVA_INT, JAVA_INT));
    static final MethodHandle APPLY =
            LINKER.downcallHandle(LIBRARY.findOrThrow("apply"), FunctionDescriptor.of(JAVA_INT, ADDRESS, JAVA_INT));
    static final MemorySegment NEXT =
            LINKER.upcallStub(Invoking.find("next"), FunctionDescriptor.of(JAVA_INT, JAVA_INT), Arena.global());

    static long downcalls(int count) throws Throwable {
        int sum = 0;
        for (int i = 0; i < count; i++) {
            sum = (int) ADD.invokeExact(sum, i);
        }
        return sum;
    }

    static long upcalls(int count) throws Throwable {
        long sum = 0;
        for (int i = 0; i < count; i++) {
            sum += (int) APPLY.invokeExact(NEXT, i);
        }
        return sum;
    }
}
