// options: --add-exports=java.base/jdk.internal.misc=ALL-UNNAMED
// gc-stress: 199
import jdk.internal.misc.Unsafe;
import support.Show;

/** Unsafe reaches fields, statics, array elements and native memory, aligned or not. */
public class UnsafeAccess {
    static final Unsafe U = Unsafe.getUnsafe();
    static final int ROUNDS = 3000;
    static final long COUNT = U.objectFieldOffset(UnsafeAccess.class, "count"),
                      WIDE = U.objectFieldOffset(UnsafeAccess.class, "wide"),
                      SMALL = U.objectFieldOffset(UnsafeAccess.class, "small"),
                      LINK = U.objectFieldOffset(UnsafeAccess.class, "link");
    static long shared;
    int count = 5;
    long wide;
    byte small;
    Object link;

    static class Lazy {
        static { System.out.println("initialized"); }
    }

    public static void main(String[] args) throws Exception {
        Show.hot("plain and unsafe accesses alias", ROUNDS, () -> {
            UnsafeAccess o = new UnsafeAccess();
            int before = o.count;
            U.putInt(o, COUNT, 6);
            o.wide = -7;
            U.putReferenceVolatile(o, LINK, "linked");
            return new Object[] {before, o.count, U.getLongVolatile(o, WIDE), o.link};
        });
        Show.hot("atomics", ROUNDS, () -> {
            UnsafeAccess o = new UnsafeAccess();
            return new Object[] {U.compareAndSetInt(o, COUNT, 4, 9), U.compareAndSetInt(o, COUNT, 5, 9),
                    U.getAndAddInt(o, COUNT, 2), U.compareAndExchangeLong(o, WIDE, 0, 1L << 40),
                    U.getAndSetLong(o, WIDE, 3), U.getAndAddByte(o, SMALL, (byte) -1),
                    U.compareAndSetReference(o, LINK, null, "a"), U.compareAndExchangeReference(o, LINK, null, "b"),
                    U.getAndSetReference(o, LINK, "c"), o.count, o.wide, o.small, o.link};
        });
        Show.hot("unaligned", ROUNDS, () -> {
            byte[] bytes = new byte[12];
            U.putLongUnaligned(bytes, Unsafe.ARRAY_BYTE_BASE_OFFSET + 3, 0x8807060504030201L);
            return new Object[] {bytes, U.getShort(bytes, Unsafe.ARRAY_BYTE_BASE_OFFSET + 9),
                    U.getCharUnaligned(bytes, Unsafe.ARRAY_BYTE_BASE_OFFSET + 9)};
        });
        Show.hot("references in arrays", ROUNDS, () -> {
            Object[] array = new Object[3];
            U.putReference(
                    array, Unsafe.ARRAY_OBJECT_BASE_OFFSET + 2L * Unsafe.ARRAY_OBJECT_INDEX_SCALE, new int[] {1});
            return array;
        });
        Show.hot("native memory", ROUNDS, () -> {
            long address = U.reallocateMemory(U.allocateMemory(8), 32);
            int[] ints = new int[4];
            U.setMemory(address, 32, (byte) 1);
            U.putDouble(address + 8, -2.0);
            U.copyMemory(null, address, ints, Unsafe.ARRAY_INT_BASE_OFFSET, 16);
            U.copySwapMemory(ints, Unsafe.ARRAY_INT_BASE_OFFSET + 12, null, address, 4, 4);
            Object[] result = {ints, U.getInt(address)};
            U.freeMemory(address);
            return result;
        });
        var field = UnsafeAccess.class.getDeclaredField("shared");
        U.putLong(U.staticFieldBase(field), U.staticFieldOffset(field), 77);
        Show.value("static", shared);
        Show.value("no constructor", ((UnsafeAccess) U.allocateInstance(UnsafeAccess.class)).count);
        Show.thrownClass("abstract instance", () -> U.allocateInstance(Number.class));
        Show.value("uninitialized", U.shouldBeInitialized(Lazy.class));
        U.ensureClassInitialized(Lazy.class);
        Show.run("throw", () -> U.throwException(new Exception("checked")));
    }
}
