// options: --enable-native-access=ALL-UNNAMED
// gc-stress: 9973
import static java.lang.foreign.ValueLayout.*;

import java.lang.foreign.*;

/** A search in native memory reads nothing past its match, as the next page may not be mapped. */
public class NativeSearch {
    static final int PAGE = 4096;

    static int length(MemorySegment text, int most) {
        int i = 0;
        for (; i < most; i++) if (text.get(JAVA_BYTE, i) == 0) break;
        return i;
    }

    public static void main(String[] args) throws Throwable {
        Linker linker = Linker.nativeLinker();
        var protect = linker.downcallHandle(
            linker.defaultLookup().findOrThrow("mprotect"), FunctionDescriptor.of(JAVA_INT, ADDRESS, JAVA_LONG, JAVA_INT));
        MemorySegment page = Arena.global().allocate(2 * PAGE, PAGE).reinterpret(Long.MAX_VALUE);
        System.out.println((int) protect.invokeExact(page.asSlice(PAGE), (long) PAGE, 0));
        page.asSlice(0, PAGE - 1).fill((byte) 'x');
        page.set(JAVA_BYTE, 600, (byte) 0);
        long sum = 0;
        for (int i = 0; i < 1000; i++) sum += length(page.asSlice(i & 255), 1 << 20);
        for (int i = 0; i < 64; i++) sum += length(page.asSlice(3000 + i), 1 << 20);
        System.out.println(sum);
    }
}
