package fuzz;

/** What programs are made of. `$` and a character stand for a random part; `Generator.part` lists them. */
final class Templates {
    private Templates() {}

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
        (int) $a[Math.abs($I) % 100] ¦ Integer.compress($I, $I)""")};
    static final String[][] LONGS = {table("""
        ($J + $J) ¦ ($J - $J) ¦ ($J * $J) ¦ ($J & $J) ¦ ($J | $J) ¦ ($J ^ $J) ¦ ($J << $K) ¦ ($J >> $K)
        ($J >>> $K) ¦ (long) $I ¦ (long) $N ¦ ($I & 0xffffffffL) ¦ ($J / $P) ¦ ($J % $P) ¦ ($Z ? $J : $J)
        Math.min($J, $J) ¦ Math.max($J, $J) ¦ Math.abs($J) ¦ (- $J) ¦ ((long) $I * $I)
        Long.rotateLeft($J, $K)"""), table("""
        (long) $D ¦ ($J / $J) ¦ ($J >> $I) ¦ Math.multiplyHigh($J, $J) ¦ Long.rotateRight($J, $I) ¦ Math.round($D)
        Math.subtractExact($J, $J) ¦ Math.floorMod($J, 1000000007L) ¦ Double.doubleToLongBits($D)
        ($J % 1000000007) ¦ Long.expand($J, $J)""")};
    static final String[][] REALS = {table("""
        ($R + $R) ¦ ($R - $R) ¦ ($R * $R) ¦ ($R / $R) ¦ (- $R) ¦ Math.abs($R) ¦ Math.sqrt($R) ¦ ($Z ? $R : $R) ¦ $I
        $J ¦ $F ¦ $D ¦ Math.floor($R) ¦ Math.rint($R) ¦ Math.fma($R, $R, $R) ¦ ($R * $K) ¦ ($R / $P) ¦ ($R + 0)
        (0 - $R)"""),
        table("Math.min($R, $R) ¦ Math.max($R, $R) ¦ Math.signum($R) ¦ ($R % 3) ¦ Math.ceil($R)")};
    static final String[][] TESTS = {table("""
        $I $< $I ¦ $I $< $K ¦ $J $< $J ¦ $D $< $D ¦ !($F $< $F) ¦ ($I & 1) == 0 ¦ $N $< $N ¦ $N $< 50 ¦ $N >= 0
        $I > 50 ¦ ($N >= $K && $N < 60) ¦ ($Z && $Z) ¦ ($Z || $Z) ¦ rare ¦ coin ¦ (rare && $Z) ¦ $N == x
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
    /** Whole nests, of the kinds that loop transformations look for. `§` is a grid, and `#` its element type. */
    static final String[] GRID_NESTS = table("""
        for (int $Va = 0; $va < m; $va++) for (int $Vb = 0; $vb < n; $vb++) { # $Vs = 0; \
            for (int $Vc = 0; $vc < r; $vc++) $vs += §[$va][$vc] * §[$vc][$vb]; $§[$vb] $O $vs; }
        for (int $Va = 0; $va < 3; $va++) for (int $Vc = 0; $vc < r; $vc++) for (int $Vb = 0; $vb < n; $vb++) \
            §[$va + $Q][$vb] $O §[$va][$vc] * §[$vc][$vb + $Q];
        for (int $Va = 0; $va < 2; $va++) for (int $Vb = 0; $vb < n; $vb++) for (int $Vc = 0; $vc < r; $vc++) \
            §[$va][$vb] $O $§[$vc] * §[$vc + $Q][$vb];
        for (int $Vb = $Q; $vb < n; $vb++) for (int $Va = 0; $va < r; $va++) §[$va + $Q][$vb] $O §[$va][$vb + $Q] + x;
        for (int $Vb = 0; $vb < n; $vb++) for (int $Va = 0; $va < r; $va++) $§[$vb + $Q] $O §[$va][$vb];
        for (int $Va = 0; $va < r; $va++) for (int $Vb = 0; $vb < n; $vb++) $§[$va] $O §[$va][$vb] * $§[$vb];
        for (int $Va = 0; $va < r; $va++) for (int $Vb = $va; $vb < r; $vb++) \
            { # $Vs = §[$va][$vb]; §[$va][$vb] = §[$vb][$va]; §[$vb][$va] $O $vs; }
        for (int $Va = 1; $va < r; $va++) for (int $Vb = 1; $vb < n; $vb++) \
            §[$va][$vb] $O §[$va - 1][$vb + $Q] + §[$va + 1][$vb] - §[$va][$vb $~ 1];
        for (int $Vc = 0; $vc < 3; $vc++) for (int $Va = 0; $va < m; $va++) for (int $Vb = 0; $vb < n; $vb++) \
            if (§[$va][$vc] + §[$vc][$vb] $< §[$va][$vb]) §[$va][$vb] = §[$va][$vc] + §[$vc][$vb];
        for (#[] $Va : §) for (int $Vb = 0; $vb < $va.length; $vb++) $va[$vb] $O $§[$vb];""");
    /** Nests that walk down the columns of a grid, or share its rows, so that their loops may change places. */
    static final String[] COLUMN_NESTS = table("""
        for (int $Vb = $Q; $vb < n; $vb++) for (int $Va = 0; $va < r; $va++) \
            { §[$va][$vb] $O $§[$vb + $Q] + x; §[$va + $Q][$vb] $O §[$va][$vb] + $§[$va]; }
        for (int $Vb = k; $vb <= n; $vb++) { # $Vs = (#) ((y >> $Q) + $vb); for (int $Va = 1; $va <= r; $va++) \
            if (§[$va][$vb] $< 50) §[$va - 1][$vb] $O $vs; else $§[$vb + $Q] $O §[$va][$vb]; }
        for (int $Vb = 0; $vb < n; $vb++) for (int $Va = k; $va < r; $va++) \
            { §[$va][$vb + off] $O §[$va - $Q][$vb + off] * $va; if (rare || $vb > x) $§[$vb + off] = $vb; }
        for (int $Vb = 0; $vb < n; $vb++) for (int $Va = 0; $va < r; $va++) §[$va][139 - $vb] $O $§[$va + $vb / 9];
        for (int $Vb = 0; $vb < n; $vb++) for (int $Va = 0; $va < r; $va++) §[$va][$vb] $O $§[$vb - $va + 20] - $vb;
        for (int $Vb = 0; $vb < m + 5; $vb++) for (int $Va = 1; $va < m + 5; $va++) \
            { $§[$va * (k + 9) + $vb] $O $§[($va - $Q) * (k + 9) + $vb]; §[$va][$vb] $O $vb; }
        { int $Vs = k + 9; for (int $Vb = 0; $vb < m + 4; $vb++) for (int $Va = 1; $va < m + 5; $va++) \
            $§[$va * $vs + $vb + off] $O $§[($va - $Q) * $vs + $vb + off] + $va; }
        for (int $Vb = k; $vb < 9 + m; $vb++) for (int $Va = 0; $va < 8; $va++) $§[$va * 16 + $vb] $O $§[$va * 16 + $vb + $Q];
        { #[][] $Vs = rare ? § : new #[][] {$§.clone(), $§.clone(), $§, $§.clone()}; \
            for (int $Vb = 0; $vb < m + 4; $vb++) for (int $Va = 0; $va < 6 * n; $va++) \
            §[$va & 15][$vb] $O $vs[$vb & 3][$va & 127]; }
        { #[][] $Vs = §.clone(); for (int $Va = 0; $va < 20 && !rare; $va++) $vs[$va] = §[$va].clone(); \
            for (int $Vb = 0; $vb < m + 4; $vb++) for (int $Va = 0; $va < 2 * n; $va++) \
            { # $Vt = $§[$va & 63]; for (int $Vc = 0; $vc < n; $vc++) §[$vb][$vc] $O $vt * $vs[$va & 15][$vc + $Q]; } }""");
    /** Likewise, with `§` for an array. */
    static final String[] NESTS = table("""
        for (int $Va = 0; $va < m; $va++) for (int $Vb = 0; $vb < r; $vb++) §[$va * r + $vb] $O $§[$vb * m + $va];
        for (int $Vb = 0; $vb < r; $vb++) for (int $Va = 0; $va < m; $va++) §[$va * 20 + $vb + off] $O $§[$vb + $Q];
        for (int $Va = 0; $va < n; $va++) for (int $Vb = 0; $vb < m; $vb++) §[$va] $O $§[$va + $vb] * $§[$vb];
        for (int $V = 0; $v + 3 < n; $v += 4) { §[$v] $O $§[$v]; §[$v + 1] $O $§[$v + 1]; \
            §[$v + 2] $O $§[$v + 2]; §[$v + 3] $O $§[$v + 3]; }
        { §[k] += $§[0] * x; §[k + 1] += $§[1] * x; §[k + 2] += $§[2] * x; §[k + 3] += $§[3] * x; }
        for (int $V = 0; $v < n / 2; $v++) { §[2 * $v] $O $§[$v]; §[2 * $v + 1] $O $§[$v + off]; }
        for (int $V = 1; $v < n; $v++) §[$v] $O $§[$v - 1] + $§[$v];
        { # $Vs = 0; for (int $V = 0; $v < n; $v++) { # $Vt = §[$v]; $§[$v] $O $vs; $vs = $vt; } }
        for (int $V = 0; $v < n; $v++) §[k] $O $§[$v];
        for (int $V = 0; $v < n; $v++) if (§[$v] $< 50) $§[$v + $Q] $O §[$v];
        for (int $V = 0; $v < n; $v++) if (coin) §[$v] $O $§[$v]; else if (rare || x > 50) $§[$v] = §[off];
        for (int $V = 0; $v < n; $v++) §[(int) intA[$v] & 127] $O $§[$v];
        for (int $V = 0; $v < n; $v++) §[$v] $O $§[intB[$v]];
        { int $Vs = off; for (int $V = 0; $v < n; $v++) if (§[$v] $< 50) $§[$vs++] = §[$v]; $i += $vs; }
        for (int $Va = off, $Vb = n; $va < $vb && $va < 200; $va++, $vb--) \
            { # $Vs = §[$va]; §[$va] = $§[$vb]; §[$vb] = $vs; }
        { int $Vs = 0; for (int $V = 1; $v < n; $v++) if (§[$v] $< §[$vs]) $vs = $v; $i += $vs; }
        { # $Vs = §[0]; for (# $V : $§) $vs = (#) Math.max($vs, $v); §[1] = $vs; }
        for (int $Va = 1; $va < r; $va++) { # $Vs = §[$va]; int $Vb = $va - 1; \
            while ($vb >= 0 && §[$vb] > $vs) { §[$vb + 1] = §[$vb]; $vb--; } §[$vb + 1] = $vs; }
        { int $V = off; while (§[$v] $< 90) $v++; $i += $v; }
        for (int $Va = 2; $va < r; $va++) if (!marks[$va]) { $+ \
            for (int $Vb = $va * $G; $vb <= n; $vb += $va) marks[$vb] = true; }
        for (int $V = 0; $v < n; $v++) marks[$v + $Q] = §[$v] $< x;
        for (int $V = k; $v <= n; $v++) if (marks[$v] == coin) $i++;
        for (int $Va = 0; $va < r; $va++) for (int $Vb = $va + 1; $vb < r; $vb++) { §[$va] += $§[$vb]; §[$vb]--; }
        for (int $Va = 0; $va < r; $va++) for (int $Vb = k; $vb <= n; $vb += $G) { $i += x; $j $~= $vb * y + $va; }
        for (long $V = base; $v < (long) base + n; $v++) { $j += $v; $i -= $K; }
        for (int $V = n; $v > off % 200; $v -= $G) { $i += $v * x; $j++; }
        for (int $V = 0; $v < n; $v++) { $j += §[$v] > 9 ? (y + $v) / x : (base + $v) % k; }
        { int $Vs = k; for (int $V = k; $v < n; $v++) if (§[$v] $< 50) \
            { # $Vt = §[$v]; §[$v] = §[$vs]; §[$vs++] = $vt; } $i += $vs; }
        for (int $Va = 0, $Vb = off, $Vc = 0; $va < n / 2 && $vb < n / 2; $vc++) \
            $§[$vc] = §[$va] $< $§[$vb] ? §[$va++] : §[$vb++];
        for (int $V = 0; $v < r; $v++) { int $Va = k, $Vb = n; while ($va < $vb) { int $Vc = $va + $vb >>> 1; \
            if (§[$vc] $< $§[$v]) $va = $vc + 1; else $vb = $vc; } $i += $va; }
        for (int $V = 0; $v < r; $v++) { int $Va = $v * 5; while (§[$va] $< 70) $va++; $i += $va; }
        for (int $V = 0; $v < r; $v++) { int $Va = n - $v; while ($va >= k && §[$va] $< 30) $va--; $i += $va; }
        for (int $V = 0; $v < n; $v++) if (§[$v] $< 50) { $§[$v + off] = §[k]; $+ } else { s.field += intA[$v + k]; }
        for (int $V = 0; $v < n; $v++) if (intA[$v] > 50) §[intB[$v] + off] $O 3; else $i += x / intB[$v];
        for (int $V = 0; $v < n; $v++) { int $Vs = intA[$v] - 20; if ($vs $< $K && $vs $< 50) $i = $i * 3 + 1; }
        for (int $V = 0; $v < n; $v++) { int $Vs = intB[$v] - x; if ($vs >= 0 && $vs < §.length) §[$vs]++; }
        for (int $V = 1; $v < n; $v++) §[$v] = (#) Math.min(Math.min(§[$v - 1] + 1, $§[$v] + x), $§[$v - 1]);
        for (int $V = 0; $v < n; $v++) { i1 = i1 + intA[$v] + off; §[(i1 ^ $v) & 63] $O $§[k]; }
        for (int $V = 0; $v < n; $v++) { i1 = (i1 * 31 + intA[$v]) % x; intB[$v] += (i1 - $v) / off; }
        $j += tree(x & 7, $I) + count(n, $J);""");
    /** What the lanes of a vector may all do. `%` is an operand, and `#` their type. */
    static final String[] LANES = table("""
        (% + %) ¦ (% + %) ¦ (% - %) ¦ (% * %) ¦ (% * %) ¦ (% / %) ¦ (- %) ¦ Math.abs(%) ¦ Math.min(%, %) ¦ (#) Math.sqrt(%)
        (#) Math.fma(%, %, %) ¦ (#) Math.floor(%) ¦ (#) ((long) % >> k) ¦ (#) ((int) % << 3) ¦ (#) ((int) % ^ (int) %)""");
    /** `#` is the type of its fields. */
    static final String QUAD = """
        static final class Quad {
            # f0, f1, f2, f3, f4;
            Quad(#[] from, int at) { f0 = from[at]; f1 = from[at + 1]; f2 = from[at + 2]; f3 = from[at + 3]; }
            long sum() { return mix(mix(mix(mix(mix(0, f0), f1), f2), f3), f4); }
        }
        """;
    static final String RECURSIONS = """
        static long tree(int depth, int e) { return depth < 2 ? 99 / e : tree(depth - 1, e + 1) + tree(depth - 2, e); }
        static long count(int left, long e) { return left <= 0 ? e : left * e + count(left - 1, e ^ left); }
        """;
    /** Each local is declared if it is used, and the part after `->` goes into the result. */
    static final String[] LOCALS = table("""
        int r = s.r ¦ boolean[] marks = s.marks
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
}
