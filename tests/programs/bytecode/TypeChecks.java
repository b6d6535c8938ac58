import java.io.Serializable;

/** instanceof, checkcast and aastore over deep hierarchies, interfaces and arrays. */
public class TypeChecks {
    interface I {}
    interface J extends I {}
    interface K {}
    static class C1 {}
    static class C2 extends C1 implements J {}
    static class C3 extends C2 {}
    static class C4 extends C3 {}
    static class C5 extends C4 {}
    static class C6 extends C5 {}
    static class C7 extends C6 {}
    static class C8 extends C7 {}
    static class C9 extends C8 {}
    static class C10 extends C9 implements K {}
    static final class C11 extends C10 {}
    static class Sibling extends C9 {}

    static final Object[] VALUES = {
            null,
            new Object(),
            "s",
            new C1(),
            new C2(),
            new C9(),
            new C11(),
            new Sibling(),
            new int[0],
            new long[0][],
            new Object[0],
            new C2[0],
            new C11[0][],
            new J[0],
            new String[0],
    };

    static int instances(Object o) {
        boolean[] tests = {
                o instanceof Object,
                o instanceof C1,
                o instanceof C8,
                o instanceof C10,
                o instanceof C11,
                o instanceof I,
                o instanceof K,
                o instanceof Serializable,
                o instanceof Cloneable,
                o instanceof int[],
                o instanceof Object[],
                o instanceof C1[],
                o instanceof I[],
                o instanceof Object[][],
                o instanceof K[][],
                o instanceof Cloneable[],
        };
        int bits = 0;
        for (boolean test : tests) bits = bits << 1 | (test ? 1 : 0);
        return bits;
    }

    static int casts(Object o) {
        int bits = 0;
        try {
            C10 unused = (C10) o;
            bits |= 1;
        } catch (ClassCastException e) {}
        try {
            I unused = (I) o;
            bits |= 2;
        } catch (ClassCastException e) {}
        try {
            I[] unused = (I[]) o;
            bits |= 4;
        } catch (ClassCastException e) {}
        return bits;
    }

    static int stores(Object o) {
        int bits = 0;
        for (Object[] array : new Object[][] {new Object[1], new C9[1], new J[1], new Serializable[1], new C1[1][]}) {
            bits <<= 1;
            try {
                array[0] = o;
                bits |= 1;
            } catch (ArrayStoreException e) {}
        }
        return bits;
    }

    public static void main(String[] args) {
        int[] first = new int[VALUES.length];
        for (int round = 0; round < 300; round++) {
            for (int i = 0; i < VALUES.length; i++) {
                int bits = instances(VALUES[i]) << 12 | casts(VALUES[i]) << 8 | stores(VALUES[i]);
                if (round == 0 || bits != first[i]) {
                    System.out.println(
                            (i == 0 ? null : VALUES[i].getClass().getName()) + ": " + Integer.toHexString(bits));
                }
                first[i] = bits;
            }
        }
    }
}
