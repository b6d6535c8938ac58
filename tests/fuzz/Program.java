package fuzz;

import java.lang.invoke.*;
import java.nio.ByteOrder;
import java.util.*;
import support.Edges;

/**
 * The inputs and the observed state of a generated class. It gets hot on ordinary inputs, and then meets one more kind
 * of odd input in each phase.
 */
public abstract class Program {
    enum Oddity { NONE, ALIASES, VALUES, OFFSETS, COUNTS, BASES, RARE_PATHS, CLASSES, SHORT_ARRAYS, NULLS }

    static final String[] TYPES = {"int", "double", "long", "float", "byte", "short", "char"};
    static final int LENGTH = 140, ROWS = 20, PHASES = Oddity.values().length + 2;

    /** The program that is running, on whose call site its compiled code depends. */
    static volatile Program running;

    public int n, m, r, k, off, base, x, kind, field;
    public long y;
    public double z;
    public boolean rare, coin;
    public volatile int flag;
    /** Two for each of `TYPES` that the program uses. */
    public final Object[] arrays = new Object[2 * TYPES.length];
    public int[][] ig;
    public double[][] dg;
    public Object[] objects;
    public boolean[] marks;

    public static final VarHandle INTS = MethodHandles.arrayElementVarHandle(int[].class),
            INT_VIEW = MethodHandles.byteArrayViewVarHandle(int[].class, ByteOrder.LITTLE_ENDIAN),
            LONG_VIEW = MethodHandles.byteArrayViewVarHandle(long[].class, ByteOrder.BIG_ENDIAN);

    final MutableCallSite site;
    final SplittableRandom random;
    final List<Oddity> order = new ArrayList<>(List.of(Oddity.values()));
    final String types;
    final Object[] tame = new Object[arrays.length], wild = new Object[arrays.length];
    long digest;
    int thrown;

    protected Program(int seed, String types, MutableCallSite site) {
        this.site = site;
        this.random = new SplittableRandom(~seed);
        this.types = types;
        Collections.shuffle(order.subList(1, order.size()), random);
        for (int index = 0; index < arrays.length; index++) {
            if (!uses(TYPES[index / 2].charAt(0))) continue;
            tame[index] = filled(index / 2, false);
            wild[index] = filled(index / 2, true);
        }
    }

    protected abstract long run();

    /** A digest of the objects that the last call has let escape. */
    protected abstract long escaped();

    public static long mix(long hash, long value) { return Edges.mix(hash, value); }
    public static long mix(long hash, double value) { return Edges.mix(hash, value); }

    public static int code(RuntimeException failure) {
        boolean isExact = failure instanceof ArrayIndexOutOfBoundsException
                && failure.getMessage().startsWith("Index");
        return (isExact ? failure.getMessage() : failure.getClass().getName()).hashCode();
    }

    static long lines(RuntimeException failure) {
        long hash = 0;
        for (var frame : failure.getStackTrace()) {
            if (frame.getClassName().startsWith("Seed")) hash = mix(hash, frame.getLineNumber());
        }
        return hash;
    }

    boolean uses(char letter) { return types.indexOf(letter) >= 0; }
    int edge() { return Edges.INTS[random.nextInt(Edges.INTS.length)]; }
    long integer(boolean isWild) { return isWild ? Edges.LONGS[random.nextInt(Edges.LONGS.length)]
            : random.nextInt(1, 100); }
    double real(boolean isWild) { return isWild ? Edges.DOUBLES[random.nextInt(Edges.DOUBLES.length)]
            : random.nextDouble(9); }

    Object filled(int type, boolean isWild) {
        Object array = java.lang.reflect.Array.newInstance(Class.forPrimitiveName(TYPES[type]),
                2 * LENGTH);
        for (int index = 0; index < 2 * LENGTH; index++) {
            boolean isEdge = isWild && random.nextInt(4) == 0;
            long bits = isWild && !isEdge ? random.nextLong() : integer(isEdge);
            switch (array) {
                case int[] ints -> ints[index] = isEdge ? edge() : (int) bits;
                case long[] longs -> longs[index] = bits;
                case float[] floats -> floats[index] = (float) real(isEdge);
                case double[] doubles -> doubles[index] = real(isEdge);
                case byte[] bytes -> bytes[index] = (byte) bits;
                case short[] shorts -> shorts[index] = (short) bits;
                default -> ((char[]) array)[index] = (char) bits;
            }
        }
        return array;
    }

    Object slice(int index, EnumSet<Oddity> odd) {
        if (odd.contains(Oddity.NULLS) && random.nextInt(4) == 0) return null;
        int length = odd.contains(Oddity.SHORT_ARRAYS) && random.nextInt(3) == 0 ? random.nextInt(LENGTH) : LENGTH;
        Object source = (odd.contains(Oddity.VALUES) ? wild : tame)[index];
        Object array = java.lang.reflect.Array.newInstance(source.getClass().getComponentType(), length);
        System.arraycopy(source, random.nextInt(LENGTH), array, 0, length);
        return array;
    }

    <T> T[] rows(T[] grid, int index, EnumSet<Oddity> odd) {
        Object[] rows = grid;
        for (int row = 0; row < ROWS; row++) {
            boolean isShared = row > 0 && odd.contains(Oddity.ALIASES) && random.nextBoolean();
            rows[row] = !isShared ? slice(index, odd) : random.nextBoolean() ? rows[random.nextInt(row)]
                    : arrays[index];
        }
        return grid;
    }

    void prepare(EnumSet<Oddity> odd) {
        for (int index = 0; index < arrays.length; index++) {
            if (tame[index] == null) continue;
            arrays[index] = index % 2 == 1 && odd.contains(Oddity.ALIASES) ? arrays[index - 1] : slice(index, odd);
        }
        if (uses('I')) ig = rows(new int[ROWS][], 0, odd);
        if (uses('D')) dg = rows(new double[ROWS][], 2, odd);
        marks = new boolean[odd.contains(Oddity.SHORT_ARRAYS) ? random.nextInt(LENGTH) : LENGTH];
        boolean isWild = odd.contains(Oddity.VALUES), isShifted = odd.contains(Oddity.OFFSETS);
        n = odd.contains(Oddity.COUNTS) ? random.nextInt(-3, LENGTH + 20) : random.nextInt(90, 115);
        m = odd.contains(Oddity.COUNTS) ? random.nextInt(-1, 10) : random.nextInt(4, 7);
        r = odd.contains(Oddity.COUNTS) ? random.nextInt(-1, ROWS + 2) : random.nextInt(ROWS - 6, ROWS - 1);
        k = isShifted ? random.nextInt(-20, 40) : random.nextInt(1, 4);
        off = !isShifted ? random.nextInt(3) : random.nextInt(8) == 0 ? edge() : random.nextInt(-2, 50);
        int[] bases = {Integer.MAX_VALUE - n, Integer.MIN_VALUE, -n / 2};
        base = odd.contains(Oddity.BASES) ? bases[random.nextInt(3)] + random.nextInt(-4, 5) : random.nextInt(1000);
        x = isWild ? edge() : random.nextInt(1, 100);
        y = integer(isWild);
        z = real(isWild);
        rare = odd.contains(Oddity.RARE_PATHS);
        coin = random.nextBoolean();
        kind = odd.contains(Oddity.CLASSES) ? random.nextInt(4) : odd.contains(Oddity.NULLS) && coin ? -1 : 0;
        objects = kind == 3 ? new Number[4] : new Object[4];
    }

    /** Two phases are tame. In the others, the newest oddity is frequent and the earlier ones recur. */
    void runPhase(int phase, int calls) {
        int newest = Math.clamp(phase - 1, 0, order.size() - 1);
        for (int call = 0; call < calls; call++) {
            prepare(EnumSet.of(order.get(random.nextBoolean() ? newest : 0),
                    order.get(random.nextInt(newest + 1))));
            running = phase % 4 == 3 ? this : null;
            try {
                digest = mix(digest, run());
            } catch (RuntimeException failure) {
                digest = mix(mix(digest, code(failure)), thrown % 4 == 0 ? lines(failure) : 0);
                thrown++;
            }
            running = null;
            Object[] observed = {arrays, ig, dg, marks, field, flag};
            digest = mix(mix(digest, escaped()), Arrays.deepHashCode(observed));
        }
    }
}
