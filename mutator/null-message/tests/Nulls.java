import java.util.List;
import java.util.function.Supplier;

/** Calls each method whose name starts with "fail", and prints its name and the message of what it throws. */
public class Nulls {
    static Nulls nobody;
    static int[] indices = {0};
    Nulls next;
    Nulls[] many;
    long wide;

    static String none(Object a, String[] b, StringBuilder c, List<String> d, long[][] e) { return null; }
    static int zero() { return 0; }
    static Nulls chain(int length) { Nulls n = new Nulls(); n.next = length > 1 ? chain(length - 1) : null; return n; }

    void failOnParameter(long skip, Object o) { o.hashCode(); }
    void failOnOverwrittenParameter(long skip, Object o) { o = nobody; o.toString(); }
    void failOnParameterWrittenLater(long skip, Object o) { while (true) { o.notify(); o = this; } }
    void failInHandler(long skip, Object o) { o = null; try { throw new Error(); } catch (Error e) { o.getClass(); } }
    void failOnLocal(long skip, Object o) { String s = null; s.equals(o); }
    void failOnField(long skip, Object o) { next.wide = skip; }
    void failOnStatic(long skip, Object o) { skip = nobody.wide; }
    void failOnLongChain(long skip, Object o) { Nulls n = chain(7); n.next.next.next.next.next.next.next.wide++; }
    void failOnResult(long skip, Object o) { none(o, null, null, null, null).contentEquals(new StringBuffer()); }
    void failOnFieldOfResult(long skip, Object o) { chain(1).next.toString(); }
    void failOnCast(long skip, Object o) { ((List<?>) o).size(); }
    void failOnEitherSource(long skip, Object o) { (skip == 0 ? o : nobody).hashCode(); }
    void failOnNull(long skip, Object o) { throw null; }
    void failToLock(long skip, Object o) { synchronized (o) { } }
    void failOnLength(long skip, Object o) { skip = many.length; }
    void failToLoadByte(long skip, Object o) { skip = ((boolean[]) o)[1] ? 1 : 0; }
    void failToLoadObject(long skip, Object o) { o = many[1]; }
    void failToStoreDouble(long skip, Object o) { ((double[]) o)[1] = 2; }
    void failOnElement(long skip, Object o) { int[][][] a = new int[400][2][]; int i = 1; a[300][i][0] = 1; }
    void failOnComputedIndex(long skip, Object o) { Object[] a = {null}; a[(int) skip * 2].hashCode(); }
    void failOnNestedIndex(long skip, Object o) { Object[] a = {null}; a[indices[zero()]].hashCode(); }
    void failOnCalledIndex(long skip, Object o) { Object[] a = {null}; a[zero()].hashCode(); }
    void failOnNewArray(long skip, Object o) { (new Object[1])[0].hashCode(); }
    void failOnDeepArray(long skip, Object o) { int[][][][][][][] a = new int[1][1][1][1][1][1][]; a[0][0][0][0][0][0][0]++; }
    void failOnArrayClone(long skip, Object o) { many.clone(); }
    void failOnUnboxing(long skip, Object o) { Supplier<Long> s = () -> null; skip = s.get(); }
    void failAfterSwitch(long skip, Object o) { switch ((int) skip) { case 1: o = this; return; default: o.hashCode(); } }
    void failExplicitly(long skip, Object o) { throw new NullPointerException(); }

    public static void main(String[] args) throws Exception {
        for (var method : Nulls.class.getDeclaredMethods()) {
            if (!method.getName().startsWith("fail")) continue;
            try {
                method.invoke(new Nulls(), 0L, null);
            } catch (java.lang.reflect.InvocationTargetException e) {
                var thrown = e.getCause();
                System.out.println(method.getName() + " " + thrown.getMessage());
            }
        }
    }
}
