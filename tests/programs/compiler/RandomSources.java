// gc-stress: 2003
import java.lang.invoke.*;
import java.net.*;
import java.nio.ByteOrder;
import java.nio.file.*;
import java.util.*;
import java.util.concurrent.locks.LockSupport;
import java.util.regex.*;
import support.Edges;

/**
 * Runs seeded random Java programs with the loops, objects and calls that the optimizer works on. Each gets hot on
 * ordinary inputs and then meets one more kind of odd input in each phase. The arguments, if any, are the first seed,
 * the number of programs, the calls in a phase, and a folder in which the sources and classes stay for later runs.
 */
public class RandomSources {
    enum Oddity { NONE, ALIASES, VALUES, OFFSETS, COUNTS, BASES, RARE_PATHS, CLASSES, SHORT_ARRAYS, NULLS }

    /** The program that is running, on whose call site its compiled code depends. */
    static volatile Program running;

    /** Retires running code, which then deoptimizes wherever it happens to be. No result depends on when. */
    static void disturb() {
        MethodHandle[] targets = {MethodHandles.constant(int.class, 1), MethodHandles.constant(int.class, 2)};
        for (int turn = 0;; turn++) {
            LockSupport.parkNanos(2_000_000);
            if (running instanceof Program program) program.site.setTarget(targets[turn & 1]);
        }
    }

    public static void main(String[] arguments) throws Exception {
        int first = arguments.length > 0 ? Integer.parseInt(arguments[0]) : 0;
        int count = arguments.length > 1 ? Integer.parseInt(arguments[1]) : 12;
        int calls = arguments.length > 2 ? Integer.parseInt(arguments[2]) : 40;
        Path folder = arguments.length > 3 ? Path.of(arguments[3]) : Files.createTempDirectory("seeds");
        compile(folder, first, count);
        var loader = new URLClassLoader(new URL[] {folder.toUri().toURL()});
        List<Program> programs = new ArrayList<>();
        for (int seed = first; seed < first + count; seed++) {
            programs.add((Program) loader.loadClass("Seed" + seed).getConstructor().newInstance());
        }
        Thread.ofPlatform().daemon().start(RandomSources::disturb);
        // The programs take turns, so that the compiler has time for each between its phases.
        for (int phase = 0; phase < Oddity.values().length + 2; phase++) {
            for (Program program : programs) program.runPhase(phase, calls);
        }
        for (Program program : programs) {
            System.out.println(program.getClass().getName() + " " + Long.toHexString(program.digest) + " "
                    + program.thrown);
        }
        if (arguments.length <= 3) {
            for (var file : folder.toFile().listFiles()) Files.delete(file.toPath());
            Files.delete(folder);
        }
    }

    /** With the JDK's own launcher, as compiling in the VM under test would take most of the time. */
    static void compile(Path folder, int first, int count) throws Exception {
        List<String> files = new ArrayList<>();
        for (int seed = first; seed < first + count; seed++) {
            if (Files.exists(folder.resolve("Seed" + seed + ".class"))) continue;
            Path file = Files.createDirectories(folder).resolve("Seed" + seed + ".java");
            files.add(Files.writeString(file, new Generator(seed).program()).toString());
        }
        if (files.isEmpty()) return;
        String javac = Path.of(System.getProperty("java.home"), "bin", "javac").toString();
        files.addAll(0, List.of(javac, "-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC", "-nowarn", "-Xlint:none",
                "-proc:none"));
        files.addAll(List.of("-cp", System.getProperty("java.class.path")));
        if (new ProcessBuilder(files).inheritIO().start().waitFor() != 0) throw new AssertionError("javac failed");
    }

    /** The inputs and the observed state of a generated class. */
    public abstract static class Program {
        static final int LENGTH = 140, ROWS = 8;

        public int n, m, k, off, base, x, kind, field;
        public long y;
        public double z;
        public boolean rare, coin;
        public volatile int flag;
        /** Two for each of `Generator.TYPES` that the program uses. */
        public final Object[] arrays = new Object[2 * Generator.TYPES.length];
        public int[][] ig;
        public double[][] dg;
        public Object[] objects;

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
                if (!uses(Generator.TYPES[index / 2].charAt(0))) continue;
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
            Object array = java.lang.reflect.Array.newInstance(Class.forPrimitiveName(Generator.TYPES[type]),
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
            boolean isWild = odd.contains(Oddity.VALUES), isShifted = odd.contains(Oddity.OFFSETS);
            n = odd.contains(Oddity.COUNTS) ? random.nextInt(-3, LENGTH + 20) : random.nextInt(90, 115);
            m = odd.contains(Oddity.COUNTS) ? random.nextInt(-1, ROWS + 2) : random.nextInt(4, ROWS - 1);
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
                digest = mix(mix(digest, escaped()), Arrays.deepHashCode(new Object[] {arrays, ig, dg, field, flag}));
            }
        }
    }

    /** Expands templates, in which `$` and a letter stand for a random part; `part` lists the letters. */
    static class Generator {
        static final String[] TYPES = {"int", "double", "long", "float", "byte", "short", "char"};
        static final Pattern HOLE = Pattern.compile("\\$(.)");

        static String[] table(String rows) { return rows.strip().split("\\s*(\n|¦)\\s*"); }

        // The first table of each pair holds what vector code can do, and the second the rest.
        static final String[][] INTS = {table("""
            ($I + $I) ¦ ($I - $I) ¦ ($I * $I) ¦ ($I & $I) ¦ ($I | $I) ¦ ($I ^ $I) ¦ ($I << $K) ¦ ($I >> $K)
            ($I >>> $K) ¦ ($I >> k) ¦ ($I / $P) ¦ ($I % $P) ¦ ($N % $P) ¦ ($N / $P) ¦ ($I / k) ¦ ($I % ($I | 1))
            ($I / $I) ¦ (- $I) ¦ (~$I) ¦ (int) (byte) $I ¦ (int) (char) $I ¦ (int) (short) $I ¦ (int) $J
            ($Z ? $I : $I) ¦ ($Z ? 1 : 0) ¦ ($I & 255) ¦ Math.min($I, $I) ¦ Math.max($I, $I) ¦ Math.abs($I) ¦ ($I * $K)
            ($I + $K) ¦ ($N >= 0 ? $N % $P : $I) ¦ (int) $D ¦ (int) $F ¦ Integer.rotateLeft($I, $K)
            Integer.rotateRight($I, x) ¦ Integer.bitCount($I) ¦ Long.bitCount($J)"""), table("""
            ($I << $I) ¦ ($I >>> $I) ¦ Math.floorMod($I, $P) ¦ Math.floorDiv($I, $I) ¦ Math.addExact($I, $I)
            Long.numberOfLeadingZeros($J) ¦ Integer.compare($I, $I) ¦ Double.compare($D, $D) ¦ Long.compare($J, $J)
            Integer.numberOfTrailingZeros($I) ¦ Math.multiplyExact($I, $K) ¦ Integer.remainderUnsigned($I, $P)
            Integer.reverseBytes($I) ¦ Math.round($F) ¦ s.flag ¦ s.field ¦ $i++ ¦ $a.length
            Objects.checkIndex($X, n + 30) ¦ Math.clamp($J, -5, 300) ¦ (int) $a[$I & 63]
            (int) $a[Math.abs($I) % 100]""")};
        static final String[][] LONGS = {table("""
            ($J + $J) ¦ ($J - $J) ¦ ($J * $J) ¦ ($J & $J) ¦ ($J | $J) ¦ ($J ^ $J) ¦ ($J << $K) ¦ ($J >> $K)
            ($J >>> $K) ¦ (long) $I ¦ (long) $N ¦ ($I & 0xffffffffL) ¦ ($J / $P) ¦ ($J % $P) ¦ ($Z ? $J : $J)
            Math.min($J, $J) ¦ Math.max($J, $J) ¦ Math.abs($J) ¦ (- $J) ¦ ((long) $I * $I)
            Long.rotateLeft($J, $K)"""), table("""
            (long) $D ¦ ($J / $J) ¦ ($J >> $I) ¦ Math.multiplyHigh($J, $J) ¦ Long.rotateRight($J, $I) ¦ Math.round($D)
            Math.subtractExact($J, $J) ¦ Math.floorMod($J, 1000000007L) ¦ Double.doubleToLongBits($D)
            ($J % 1000000007)""")};
        static final String[][] REALS = {table("""
            ($R + $R) ¦ ($R - $R) ¦ ($R * $R) ¦ ($R / $R) ¦ (- $R) ¦ Math.abs($R) ¦ Math.sqrt($R) ¦ ($Z ? $R : $R) ¦ $I
            $J ¦ $F ¦ $D ¦ Math.floor($R) ¦ Math.rint($R) ¦ Math.fma($R, $R, $R) ¦ ($R * $K) ¦ ($R / $P) ¦ ($R + 0)
            (0 - $R)"""),
            table("Math.min($R, $R) ¦ Math.max($R, $R) ¦ Math.signum($R) ¦ ($R % 3) ¦ Math.ceil($R)")};
        static final String[][] TESTS = {table("""
            $I $< $I ¦ $I $< $K ¦ $J $< $J ¦ $D $< $D ¦ !($F $< $F) ¦ ($I & 1) == 0 ¦ $N $< $N ¦ $N $< 50 ¦ $N >= 0
            $I > 50 ¦ ($Z && $Z) ¦ ($Z || $Z) ¦ rare ¦ coin ¦ (rare && $Z) ¦ $N == x
            Integer.compareUnsigned($I, $I) $< 0"""),
            table("s.flag $< $I ¦ s.rare ¦ Double.isNaN($D) ¦ ($N >= 0 && $N < $a.length)")};
        static final String[][] STATEMENTS = {table("""
            $= ¦ $= ¦ $= ¦ $+ ¦ $+ ¦ $T ¦ $T ¦ if ($Z) { $+ } ¦ if ($Z) { $+ } else { $+ } ¦ if (rare && $Z) { $S } ¦ $W
            if ($N == x + 120) $! ¦ $?"""), table("""
            $i = $I; ¦ $j = $J; ¦ $d = $D; ¦ $d += $D; ¦ f0 *= $F; ¦ $i = $i * 31 + $I; ¦ if ($Z) { $S } else { $S }
            $L ¦ $L ¦ if ($Z) $! ¦ try { $S } catch (RuntimeException $V) { $i += code($v); $S }
            try { $S } finally { $+ }
            switch ($I & 7) { case 0: { $S } case 1, 5: { $S } break; case 3: { $S } break; default: { $+ } }
            s.field += $I; ¦ s.flag = $I; ¦ $a[$X]++; ¦ $a[$I & 63] += $I; ¦ $i = (byte) ($i + $I); ¦ $w
            { int $V = i0; i0 = i1; i1 = $v; } ¦ if ($Z) { $= } ¦ $M ¦ if (rare) k = $I & 3;""")};
        /** Other ways to the same elements, of other widths. */
        static final String[] VIEW_INTS = table("""
            (int) INT_VIEW.get(byteA, $X) ¦ (int) (long) LONG_VIEW.get(byteB, $X) ¦ (int) INTS.getVolatile(intA, $X)
            (int) INTS.get(intB, $X) ¦ (int) INTS.getAndAdd(intA, $X, k) ¦ (int) buffer.getShort($X)
            (int) buffer.get($X) ¦ (int) segment.get(ValueLayout.JAVA_BYTE, $X)
            segment.getAtIndex(ValueLayout.JAVA_INT, $X) ¦ (int) eight[$I & 7] ¦ (int) INT_VIEW.get(eight, 4)
            (int) eight[5] ¦ (int) "craton \u20ac".charAt($I & 7) ¦ Arrays.hashCode(eight)
            (int) Objects.checkIndex((long) $N + off, (long) n + 9) ¦ (int) Objects.checkIndex($N * 4L + y, 700L)""");
        static final String[] VIEW_STATEMENTS = table("""
            INT_VIEW.set(byteB, $X, $I); ¦ LONG_VIEW.set(byteA, $X, $J); ¦ INTS.set(intA, $X, $I);
            INTS.setRelease(intB, $X, $I); ¦ INTS.compareAndSet(intA, $X, $I, $I); ¦ buffer.putInt($X, $I);
            buffer.put($X, (byte) $I); ¦ buffer.putChar((char) $I);
            segment.set(ValueLayout.JAVA_SHORT_UNALIGNED, $X, (short) $I);
            segment.setAtIndex(ValueLayout.JAVA_INT, $X, $I); ¦ LONG_VIEW.set(eight, 0, $J);
            INT_VIEW.set(eight, 2, $I); ¦ eight[5] = (byte) $I; ¦ eight = new byte[8];
            segment.asSlice($X, 9).fill((byte) $I); ¦ MemorySegment.copy(segment, $X, segment, $X, m);
            buffer.clear();""");
        static final String[] OBJECT_INTS = table("""
            $c.i ¦ $c.i ¦ (int) $c.b ¦ $c.next.i ¦ $c.apply($I) ¦ $c.apply($I) ¦ (int) $b ¦ $t[$I & 3] ¦ $t[1] ¦ $t[2]
            $t.length ¦ $c.values[k & 3] ¦ p.a() ¦ (int) p.b() ¦ (int) $c.j ¦ (int) $c.d ¦ $C.i ¦ $c.locked($I)
            op.applyAsInt($I) ¦ kept.i ¦ $b.hashCode() ¦ (o instanceof Cell $V ? $v.i : 7)
            (o instanceof Integer $V ? (int) $v : 3) ¦ ((Cell) o).i ¦ $H ¦ $H
            ($c instanceof IntSupplier $V ? $v.getAsInt() : 1)
            (int) Optional.ofNullable($c.next).map($V -> $v.i).orElse($I) ¦ IntStream.range(0, m).map(op).sum()
            Arrays.stream($t).filter($V -> $v > 9).max().orElse(-1) ¦ $t[$N]
            new StringBuilder().append($I).append((char) $I).toString().hashCode() ¦ (int) List.of($b, $b).get($I & 1)
            cells[$I & 3].i ¦ cells[1].apply($I) ¦ (int) w0.longValue() ¦ (int) (double) w1 ¦ total ¦ add($C, $I)
            text.length()
            (switch (o) { case null -> 0; case Cell $V when $v.i > 5 -> 2; case Long $V -> (int) +$v; default -> 4; })
            (int) text.charAt($I & 1) ¦ text.indexOf($I & 127) ¦ text.hashCode() ¦ (int) list.get($I & 1)
            Arrays.hashCode($t) ¦ ((Object) p instanceof Pair(int $V, long $vb) ? $v + (int) $vb : 0)
            (int) $c.link().b""");
        static final String[] OBJECT_TESTS = table("""
            $c == $c ¦ $c == kept ¦ $c.next == null ¦ $c.next == $c ¦ $c instanceof Second ¦ $b.equals($b) ¦ o == $c
            $t == $t ¦ Thread.holdsLock($c) ¦ $c.getClass() == Cell.class ¦ o instanceof Number ¦ o == null
            (Object) $b == o ¦ $c == cells[k & 3] ¦ $c.values == $t ¦ text.equals("ab") ¦ p.equals(new Pair(x, 5))
            list.contains($b) ¦ $c.flag""");
        static final String[] CELLS = table("""
            new Cell($I) ¦ new Cell($I) ¦ new Cell($I, $c) ¦ new Cell($I, $C) ¦ $c ¦ $c ¦ ($Z ? $C : $C)
            make(s.kind, $I) ¦ kept ¦ $c.copy() ¦ (rare ? new Second($I) : $C) ¦ ($c.next == null ? $c : $c.next)
            cells[$I & 3] ¦ $c.link()""");
        static final String[] OBJECT_STATEMENTS = table("""
            $c = $C; ¦ $c = $C; ¦ $c.i = $I; ¦ $c.i += $I; ¦ $c.j ^= $J; ¦ $c.d += $D; ¦ $c.b += $I; ¦ $c.next = $C;
            $i += $I; ¦ if (rare && $Z) kept = $C; ¦ if ($Z) kept = $c; ¦ if (rare) kept.next = $c; ¦ kept.i += $I;
            $c.values = $t; ¦ synchronized ($c) { $S }
            { Cell $V = $C; synchronized ($v) { $S if (rare) $v.notify(); $i += $v.i; } } ¦ $b = $I; ¦ $b += $I;
            $b = $Z ? $b : $b; ¦ o = $b; ¦ o = $C; ¦ o = $J; ¦ o = $t; ¦ if ($Z) s.objects[$I & 3] = o;
            $t = new int[] {$I, $I, $I, $I}; ¦ $t = new int[4]; ¦ $t[$I & 3] = $I; ¦ $t[1] += $I; ¦ $t[2] = $I;
            $t = $t.clone(); ¦ $t = Arrays.copyOf($t, 4 + (k & 1)); ¦ Arrays.fill($t, $I);
            System.arraycopy($t, k & 1, $t, 1, 3); ¦ $t = $c.values; ¦ p = new Pair($I, $J);
            if ($Z) p = new Pair((int) p.b(), p.a()); ¦ { Cell $V = c0; c0 = c1; c1 = $v; }
            { int $V = $I; op = e -> e * 3 + $v; } ¦ { Cell $V = $c; op = e -> $v.i += e; } ¦ if (rare) op = $c::apply;
            for (int $V = 0; $v < 4; $v++) { $t[$v] += $I; } ¦ for (int $V : $t) { $i ^= $v + $I; } ¦ $i += $H;
            { Cell[] $V = {$C, $C}; $S $c = $v[$I & 1]; } ¦ { Object[] $V = {o, $c}; $S o = $v.clone()[1]; }
            for (Integer $V : List.of($b, $I, $I)) { $i += $v; } ¦ if (rare && $Z) throw new IllegalStateException();
            cells[$I & 3] = $C; ¦ cells[1] = $C; ¦ cells = new Cell[] {$C, c0, $c, $c};
            System.arraycopy(cells, 0, cells, 1, 3);
            cells = Arrays.copyOf(cells, 4, rare ? Second[].class : Cell[].class);
            for (Cell $V : cells) { $v.i += $I; $S } ¦ w0 = $Z ? w0 : $J; ¦ w0 += $I; ¦ w1 += $D; ¦ o = w1;
            total += $I; ¦ $c.flag = $Z; ¦ $c.next.next = $c; ¦ $c.count += $I;
            text = $Z ? "ab" : "" + (char) $I + $K; ¦ list.set($I & 1, $b); ¦ list = new ArrayList<>(List.of($I, $b));
            { Cell $V = $c; list.forEach(e -> $v.j += e); } ¦ for (int $V : list) { $i += $v; }
            synchronized (kept) { $S } ¦ { Cell $V = $c; $S $v.i ^= $c.i; }
            try { $S if ($Z) throw new Failure($c); } catch (Failure $V) { $c = $v.cell; }
            { int $V = 0; for (Cell $vc = $C; $vc != null && $v < m; $vc = $vc.next, $v++) { $vc.i += $I; } }""");
        /** `#` is the counter, and `@` the limit. Each ends by itself. */
        static final String[] LOOPS = table("""
            for (int # = 0; # < @; #++) ¦ for (int # = 0; # < @; #++) ¦ for (int # = 1; # <= @; #++)
            for (int # = @; # > 0; #--) ¦ for (int # = k; # < @; #++) ¦ for (int # = @ - 1; # >= 0; #--)
            for (int # = 0; # < @; # += $G) ¦ for (long # = 0; # < @; #++) ¦ for (int # = @; # >= k; # -= $G)
            for (int # = 0; # + 1 < @; #++) ¦ for (int # = @; #-- > 0;) ¦ for (int # = 0; # < @; # += m + 2)
            for (int # = 0; # < Math.min(@, $N); #++) ¦ for (int # = 2; # < @ - 2; #++)
            for (long # = @; # >= k; #--)""");
        /** These may wrap around, and then end at the access that their body starts with. */
        static final String[] BASED_LOOPS = table("""
            for (int # = base; # < base + @; #++) ¦ for (int # = base; # <= base + @; #++)
            for (int # = base; # != base + @; #++) ¦ for (int # = base; # < base + @; # += $G)
            for (int # = base; # <= base + @; # += $G) ¦ for (int # = base + @; # >= base; #--)
            for (int # = base + @; # > base; # -= $G) ¦ for (int # = base; # - base < @; #++)
            for (int # = base; # < (long) base + @; #++) ¦ for (long # = base; # <= base + @; #++)
            for (long # = base + (long) @; # > base; #--) ¦ for (long # = base; # < (long) base + @; # += m + 2)
            for (int # = base; Integer.compareUnsigned(#, base + @) < 0; #++)""");
        /** Each local is declared if it is used, and the part after `->` goes into the result. */
        static final String[] LOCALS = table("""
            int n = s.n ¦ int m = s.m ¦ int k = s.k ¦ int off = s.off ¦ int base = s.base ¦ int x = s.x ¦ long y = s.y
            double z = s.z ¦ boolean rare = s.rare ¦ boolean coin = s.coin ¦ int[][] ig = s.ig ¦ double[][] dg = s.dg
            int i1 = 1 => i1 ¦ int i2 = s.x => i2 ¦ long j0 = s.y => j0 ¦ long j1 = 0 => j1 ¦ float f0 = 1 => f0
            double d0 = s.z => d0 ¦ double d1 = -0.0 => d1 ¦ Cell c1 = new Cell(1) => c1.i
            Cell c2 = new Cell(2, c0) => c2.j ¦ Integer b0 = s.x => b0 ¦ Integer b1 = 1000 => b1
            int[] t0 = new int[4] => t0[1] ¦ int[] t1 = {1, 2, 3, s.x} => t1[2] ¦ Pair p = new Pair(s.x, 5) => p.b()
            ByteBuffer buffer = ByteBuffer.wrap((byte[]) s.arrays[8]) => buffer.position()
            byte[] eight = new byte[8] => eight[5] ¦ MemorySegment segment = MemorySegment.ofArray((int[]) s.arrays[0])
            Cell[] cells = {c0, new Cell(3), kept, c0} => sum(cells[1], 2) ¦ Long w0 = s.y => w0 ¦ Double w1 = s.z => w1
            String text = "ab" => text.hashCode() ¦ List<Integer> list = Arrays.asList(s.x, 500) => list.get(1)
            Object o = c0 => o == c0 ? 1 : 0 ¦ IntUnaryOperator op = e -> e + 1 => op.applyAsInt(1)""");
        static final String CLASSES = """
            record Pair(int a, long b) {}
            static class Cell implements Cloneable {
                int i; long j; double d; byte b; boolean flag; volatile int count; Cell next; int[] values = new int[4];
                Cell(int i) { this.i = i; }
                Cell(int i, Cell next) { this.i = i; this.next = next; j = i; }
                int apply(int e) { return e + i; }
                synchronized int locked(int e) { return i ^= 100 / e; }
                Cell link() { return next != null ? next : (next = new Cell(i + 1, this)); }
                Cell copy() { try { return (Cell) clone(); } catch (CloneNotSupportedException e) { return null; } }
            }
            static class Second extends Cell { Second(int i) { super(i); } int apply(int e) { return i++ - e; } }
            static class Third extends Cell implements IntSupplier {
                Third(int i) { super(i); }
                int apply(int e) { kept = this; return e / i; }
                public int getAsInt() { return b++; }
            }
            static class Late { static Cell make(int kind, int i) { return kind == 1 ? new Second(i) : new Third(i); } }
            static class Failure extends RuntimeException {
                final Cell cell;
                Failure(Cell cell) { super(null, null, false, false); this.cell = cell; }
            }
            static Cell kept, given;
            static int total;
            static synchronized int add(Cell c, int e) { return total += c.i / e; }
            static Cell make(int kind, int i) { return kind == 0 ? new Cell(i) : kind < 0 ? null : Late.make(kind, i); }
            static long sum(Object o, int depth) {
                if (o instanceof Number number) return number.longValue();
                if (!(o instanceof Cell c) || depth == 0) return o == null ? 0 : 1;
                long own = mix(mix(c.i * 31L + c.b + c.count + (c.flag ? 7 : 0), c.j), c.d) + Arrays.hashCode(c.values);
                return mix(own, sum(c.next, depth - 1)) + (c == kept ? 1 : 0) + (Thread.holdsLock(c) ? 2 : 0);
            }
            protected long escaped() {
                long hash = mix(sum(kept, 4), sum(given, 4)) + total;
                for (Object o : objects) hash = mix(hash, sum(o, 2));
                return hash;
            }
            protected long run() {
                kept = new Cell(9, new Cell(8));
                return m0(this, given = make(n % 8 == 0 ? kind : 0, x), x, 3);
            }
            """;

        final int seed;
        final SplittableRandom random;
        final boolean hasObjects, hasViews;
        /** The chance of a template that vector code cannot do. */
        final double generality;
        final List<String> types = new ArrayList<>(List.of("int"));
        final Set<Character> grids = new TreeSet<>();
        final Map<String[], List<String>> subsets = new IdentityHashMap<>();
        /** What is in scope: counters less their bases, with `small` ones fit for rows, and the temporaries by type. */
        List<String> counters = new ArrayList<>(), small = new ArrayList<>(), temporaries = new ArrayList<>();
        int names, depth, nesting, method, trips = 1;
        String real = "double";

        Generator(int seed) {
            this.seed = seed;
            random = new SplittableRandom(seed);
            hasObjects = seed % 3 == 0;
            generality = hasObjects ? 0.4 : seed % 3 == 1 ? 0 : random.nextDouble(0.5);
            hasViews = seed % 9 == 2;
            if (hasViews) types.add("byte");
            if (seed % 9 == 4) types.add(pick("float", "double"));
            for (int extra = random.nextInt(3); extra > 0; extra--) types.add(pick(TYPES));
        }

        boolean chance(double probability) { return random.nextDouble() < probability; }
        String pick(String... choices) { return choices[random.nextInt(choices.length)]; }
        String pick(List<String> choices) { return choices.get(random.nextInt(choices.size())); }

        /** A program draws on only a few rows of each table, so that they meet each other often. */
        String from(String[] table) {
            if (!subsets.containsKey(table)) {
                List<String> rows = new ArrayList<>();
                for (int count = 3 + random.nextInt(Math.min(table.length,
                        30)); count > 0; count--) rows.add(pick(table));
                subsets.put(table, rows);
            }
            return pick(subsets.get(table));
        }

        String from(String[][] tables) { return from(tables[chance(generality) ? 1 : 0]); }

        String expand(String template) {
            String name = "v" + names++, counter = counter();
            return HOLE.matcher(template).replaceAll(hole -> switch (hole.group(1)) {
                case "V", "v" -> name;
                case "N" -> chance(0.7) ? counter : counter();
                default -> part(hole.group(1).charAt(0));
            });
        }

        String part(char letter) {
            return switch (letter) {
                case 'I' -> expression("int");
                case 'J' -> expression("long");
                case 'F' -> expression("float");
                case 'D' -> expression("double");
                case 'R' -> expression(real);
                case 'Z' -> depth > 3 ? "coin" : "("
                        + deeper(hasObjects && chance(0.3) ? from(OBJECT_TESTS) : from(TESTS)) + ")";
                case 'C' -> deeper(depth > 2 ? "$c" : from(CELLS));
                case 'H' -> method == 2 ? "x" : "(int) m" + (method + 1) + deeper("(s, $C, $I, 1)");
                case 'K' -> chance(0.1) ? "(" + Edges.INTS[random.nextInt(Edges.INTS.length)] + ")"
                        : pick("0", "1", "2", "3", "5", "8", "16", "24", "31", "32", "33", "63", "(-1)", "(-7)", "255");
                case 'P' -> pick("2", "3", "4", "7", "10", "16", "100", "641", "1000", "65536", "(-1)", "(-4)",
                        "0x80000000");
                case 'G' -> pick("2", "3", "4", "7");
                case '<' -> pick("<", "<=", ">", ">=", "==", "!=");
                case 'X' -> index();
                case 'a' -> array(pick(types));
                case 'i' -> pick("i0", "i1", "i2");
                case 'j', 'd', 'b', 't' -> letter + pick("0", "1");
                case 'c' -> pick("c0", "c1", "c1", "c2");
                case 'S' -> statements(1 + random.nextInt(2));
                case 'L' -> loop();
                case '=' -> store();
                case '+' -> reduction();
                case 'T' -> temporary(pick(types), "");
                case 'W' -> innerLoop();
                case 'w' -> expand("{ int $V = 0; do { $S } while (++$v < (m & 3) && $Z); }");
                case '?' -> expand("if (" + pick("$a[$X] == x", "$a[$X] > x + 60", "$a[$X] == $a[$X]",
                        "($I & 63) == 7", "!($a[$X] < 98)")
                        + ") { $i += $N; " + pick("", "$= ") + "$! }");
                case 'M' -> bulk(pick(types));
                case '!' -> counters.isEmpty() || chance(0.2) ? expand("return $J;")
                        : pick("break;", "continue;", "break loop0;");
                default -> throw new AssertionError(letter);
            };
        }

        String deeper(String template) {
            depth++;
            String text = expand(template);
            depth--;
            return text;
        }

        String counter() {
            String counter = counters.isEmpty() ? "x" : chance(0.6) ? counters.getLast() : pick(counters);
            return "(" + counter + pick("", "", "", " - k", " + base", " - 40", " * 3", " + off") + ")";
        }

        String index() {
            if (counters.isEmpty()) return pick("k", "off", "0", "7", "n");
            String counter = chance(0.7) ? counters.getLast() : pick(counters);
            if (chance(generality / 2)) return pick("n - #", "# / 2", "# * 2 % 128", "# & 31", "# + " + pick(counters),
                    "139 - #").replace("#", counter);
            if (small.contains(counter) && chance(0.4)) return pick(counter + " * 16 + k", counter + " + "
                    + pick(counters));
            return pick("#", "#", "#", "#", "# + 1", "# + 2", "# + 8", "# + 17", "# + off", "# + off", "# + k",
                    "off").replace("#", counter);
        }

        String array(String type) {
            boolean isRow = (type.equals("int") || type.equals("double")) && chance(small.isEmpty() ? 0.05 : 0.4);
            if (!isRow) return type + pick("A", "B");
            grids.add(Character.toUpperCase(type.charAt(0)));
            return type.charAt(0) + "g[" + (small.isEmpty() ? pick("0", "m") : pick(small) + pick("", "", " + 1"))
                    + "]";
        }

        static String promoted(String type) { return type.matches("byte|short|char") ? "int" : type; }

        String expression(String type) {
            if (depth > 2 || chance(0.25 + 0.2 * depth)) return "(" + type + ") " + leaf(type);
            if (type.equals("int")) return deeper(hasObjects && chance(0.5) ? from(OBJECT_INTS) : from(INTS));
            if (type.equals("long")) return deeper(from(LONGS));
            String outer = real;
            real = type;
            String text = "(" + type + ") " + deeper(from(REALS));
            real = outer;
            return text;
        }

        String leaf(String type) {
            if (!temporaries.isEmpty() && chance(0.35)) return pick(temporaries);
            if (hasObjects && chance(0.4)) return expand(pick("$c.i", "$c.i", "$t[1]", "(int) $b", "$c.b"));
            if (hasViews && depth < 4 && chance(0.3)) return deeper(from(VIEW_INTS));
            String element = pick(types);
            boolean fits = type.matches("float|double") || !element.matches("float|double") || chance(generality);
            if (fits && chance(hasObjects ? 0.15 : 0.5)) return array(element) + "[" + index() + "]";
            boolean isShared = chance(generality);
            return expand(switch (type) {
                case "int" -> isShared ? "$i" : pick("$N", "$N", "x", "k", "$K", "$P", "0x7fffffff");
                case "long" -> isShared ? "$j"
                        : pick("$N", "y", "y", "$K", "(" + Edges.LONGS[random.nextInt(Edges.LONGS.length)] + "L)");
                default -> isShared ? pick("$d", "f0") : pick("$N", "z", "z", "0.5", "(-0.0)", "1", "0", "Double.NaN");
            });
        }

        String store() {
            String type = pick(types), operator = pick("=", "=", "=", "+=", "-=", "*=");
            return array(type) + "[" + index() + "] " + operator + " (" + type + ") " + expression(promoted(type))
                    + ";";
        }

        /** Each variable mostly keeps to one operation, as a vector reduction must. */
        String reduction() {
            String variable = pick("i0", "i1", "i2", "j0", "j1"), value = variable.startsWith("i") ? "$I" : "$J";
            String[] forms = {"# += @;", "# -= @;", "# ^= @;", "# |= @;", "# &= @;", "# = Math.min(#, @);",
                    "# = Math.max(#, @);", "#++;"};
            String form = chance(0.1) ? pick(forms)
                    : forms[Math.floorMod(seed / 3 + variable.hashCode() * 3, forms.length)];
            return expand(form.replace("#", variable).replace("@", value));
        }

        String temporary(String type, String rest) {
            String name = "v" + names++, text = type + " " + name + " = (" + type + ") " + expression(promoted(type))
                    + ";";
            temporaries.add(name);
            return text + expand(rest.replace("#", name));
        }

        /** A loop that an outer vector loop can hold: it changes one temporary, for a fixed or a varying time. */
        String innerLoop() {
            if (trips > 200) return reduction();
            String type = promoted(pick(types)), counter = "v" + names++;
            String text = temporary(type, ""), variable = temporaries.getLast();
            text += expand(pick("for (int # = 0; # < m; #++)", "for (int # = 0; # < ($I & 3); #++)",
                    "for (int # = 0; # < m && $Z; #++)").replace("#", counter));
            small.add(counter);
            counters.addFirst(counter);
            text += " { " + variable + pick(" += ", " = ", " *= ") + expression(type) + "; ";
            text += expand(pick("", "", "$+", "if ($Z) break;", "if ($Z) { # -= 3; break; }",
                    "if ($Z) # += 2;", "if (# > 60) break;", "if ($Z) continue; # -= 1;").replace("#", variable));
            counters.removeFirst();
            small.removeLast();
            return text + " }\n" + (chance(0.5) ? array(type.equals("int") ? "int" : type) + "[" + index() + "] = "
                    + variable : "j1 += (long) " + variable) + ";";
        }

        String bulk(String type) {
            return expand(pick("System.arraycopy(#, $X, @, $X, m);", "Arrays.fill(#, k, k + m, @[$X]);",
                    "$i += Arrays.mismatch(#, @);",
                    type + "A = @;", type + "B = @.clone();").replace("#", array(type)).replace("@", array(type)));
        }

        String loop() {
            if (trips > 200) return reduction();
            boolean isSmall = trips > 10 || method > 0 || chance(counters.isEmpty() ? 0.3 : 0.1),
                    isBased = chance(0.25);
            String name = "v" + names++, limit = isSmall ? pick("m", "m", "m", "3", "5")
                    : pick("n", "n", "n", "100", "(intA.length - 20)");
            String base = pick("base", "base", "base", "0x80000000", "0x7fffff8d", "(-50)", "(base + 0x7ffffc00)");
            String head = expand(pick(isBased ? BASED_LOOPS : LOOPS)).replace("#", name).replace("@",
                    limit).replace("base", base);
            String counter = isBased ? "(" + name + " - " + base + ")" : name, label = counters.isEmpty() ? "loop0: "
                    : "";
            counters.add(head.contains("for (long") ? "(int) " + counter : counter);
            if (isSmall) small.add(counters.getLast());
            int outerTrips = trips;
            trips *= isSmall ? 6 : 100;
            String body = isBased ? expand(pick("i2 += (int) $a[#];", "i2 ^= intA[#];", "intB[#] += k;").replace("#",
                    counters.getLast())) : "";
            body += chance(0.1) ? expand("$?") : isSmall && trips < 10 && method == 0 && chance(0.7) ? loop()
                    : statements(1 + random.nextInt(hasObjects ? 5 : 3));
            trips = outerTrips;
            small.remove(counters.removeLast());
            return label + head + " {\n" + body + "}";
        }

        String statements(int count) {
            StringBuilder text = new StringBuilder();
            int known = temporaries.size();
            for (nesting++; count > 0; count--) {
                boolean isLast = nesting > 3;
                String template = hasObjects && chance(0.65) ? from(OBJECT_STATEMENTS) : from(STATEMENTS);
                if (seed % 9 == 4 && chance(0.7)) template = "$W";
                if (hasViews && chance(0.4)) template = from(VIEW_STATEMENTS);
                text.append(expand(isLast && template.matches(".*\\$[SLw].*") ? "$+" : template)).append('\n');
            }
            nesting--;
            temporaries.subList(known, temporaries.size()).clear();
            return text.toString();
        }

        /** A recursion without side effects, which can become a loop. */
        String tailRecursion() {
            counters.add("depth");
            return expand("$T if (depth > 0 && $Z) return m0(s, c0, i0 + $I, depth - 1);\n$T if (depth > 0) return ")
                    + expand("m0(s, c0, i0 * 3 ^ $I, depth - " + pick("1", "2") + ");");
        }

        String method() {
            trips = method == 0 ? 1 : 100;
            String body = expand(method > 0 ? "$S" : hasObjects
                    ? pick("$S $S $L $S", "$S $S $S $S", "$L $S", "$S $L $L $S")
                            : pick("$L", "$L $L", "$L $L $L", generality > 0 ? "$S $S $S $S $S $S" : "$L $L"));
            if (seed % 18 == 7) body = tailRecursion();
            if (chance(0.4)) body = "try {\n" + body + "\n} catch (RuntimeException failure) { i0 += code(failure); }";
            if (method > 0 && chance(0.4)) body = expand("if (depth == 0 || $Z) return $J;\n") + body;
            if (method > 0 && chance(0.3)) body += expand("\nif (depth > 0) return " + pick("", "i0 + ", "3 * ") + "m"
                    + method + "(s, $C, $I, depth - 1);");
            List<String> locals = new ArrayList<>(List.of(LOCALS));
            for (int index = 0; index < 2 * TYPES.length; index++) {
                locals.add("#[] #%s = (#[]) s.arrays[%d]".formatted(index % 2 == 0 ? "A" : "B", index).replace("#",
                        TYPES[index / 2]));
            }
            Set<String> words = new HashSet<>(List.of(body.split("\\W+")));
            String declarations = method == 0 ? "if (SITE.getTarget() == null) return 0; " : "", result = "i0";
            for (String local : locals) {
                String[] parts = local.split(" => ");
                if (!words.contains(local.split(" ")[1])) continue;
                declarations += parts[0] + "; ";
                if (parts.length > 1) result = "mix(" + result + ", " + parts[1] + ")";
            }
            return "static long m%d(RandomSources.Program s, %s c0, int i0, int depth) {\n%s\n%s\nreturn %s;\n}\n"
                    .formatted(method, hasObjects ? "Cell" : "Object", declarations, body, result);
        }

        String program() {
            String members = hasObjects ? CLASSES
                    : "protected long escaped() { return 0; }\nprotected long run() { return m0(this, null, x, n); }\n";
            for (method = 0; method < (hasObjects ? 3 : 1); method++) members += method();
            String letters = "";
            for (String type : types) letters += type.charAt(0);
            for (char grid : grids) letters += grid;
            return """
                import java.lang.foreign.*;
                import java.lang.invoke.*;
                import java.nio.*;
                import java.util.*;
                import java.util.function.*;
                import java.util.stream.*;
                public class Seed%d extends RandomSources.Program {
                static final MutableCallSite SITE = new MutableCallSite(MethodType.methodType(int.class));
                public Seed%1$d() { super(%1$d, "%s", SITE); }
                %s}
                """.formatted(seed, letters, members);
        }
    }
}
