// gc-stress: 7

/** References held only by frames, monitors, exceptions, statics or the string table survive moving collections. */
public class Roots {
    static final class Cell implements Cloneable {
        final int value;
        final Cell next;
        Cell(int value, Cell next) {
            this.value = value;
            this.next = next;
        }
        Cell copy() throws CloneNotSupportedException { return (Cell) clone(); }
    }

    static final class Carrier extends Exception {
        final Cell cell;
        Carrier(Cell cell) {
            super(null, null, false, false);
            this.cell = cell;
        }
    }

    static Cell global;

    static Cell cell(int value) { return new Cell(value, new Cell(-value, null)); }

    static int arguments(Cell a, long gap, Cell b, Cell c, double other, Cell d, Cell e, Cell f, Cell g, Cell h) {
        return cell(1).value + a.value + 2 * b.value + 3 * c.value + 4 * d.value + 5 * e.next.value + 6 * f.value
                + 7 * g.value + 8 * h.value;
    }

    static int frames(int depth, boolean collect) throws Exception {
        if (depth == 0) {
            if (collect) System.gc();
            throw new Carrier(cell(9));
        }
        // One slot holds a number on one path and a reference on the other.
        if (depth % 2 == 0) {
            long number = depth * 8L;
            global = cell((int) number);
        } else {
            Cell scoped = cell(depth);
            global = scoped.copy();
        }
        Cell mine = cell(depth);
        synchronized (mine) {
            try {
                return mine.value + frames(depth - 1, collect) + mine.next.value * 3;
            } catch (Carrier carrier) {
                return cell(2).value + carrier.cell.value + global.next.value;
            }
        }
    }

    public static void main(String[] args) throws Exception {
        String interned = new StringBuilder("ro").append("ot").toString().intern();
        long sum = 0;
        for (int i = 0; i < 1500; i++) {
            sum += arguments(cell(i), 8, cell(2), cell(3), 8, cell(4), cell(5), cell(6), cell(7), cell(8))
                    + frames(4, i % 500 == 499);
        }
        System.out.println(sum + " " + (interned == "root"));

        Cell list = null;
        for (int i = 0; i < 20_000; i++) list = new Cell(i, list);
        System.gc();
        for (sum = 0; list != null; list = list.next) sum += list.value;
        System.out.println(sum);
    }
}
