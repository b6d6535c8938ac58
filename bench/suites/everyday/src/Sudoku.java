import java.util.Arrays;
import java.util.BitSet;
import java.util.Random;

/** Makes Sudoku puzzles with one solution, by backtracking over bit sets of candidates. */
public class Sudoku {
    private final int[] cells = new int[81];
    private final BitSet[] rows = freeDigits();
    private final BitSet[] columns = freeDigits();
    private final BitSet[] boxes = freeDigits();

    private static BitSet[] freeDigits() {
        BitSet[] units = new BitSet[9];
        for (int i = 0; i < units.length; i++) {
            units[i] = new BitSet();
            units[i].set(1, 10);
        }
        return units;
    }

    private static int box(int cell) {
        return cell / 27 * 3 + cell % 9 / 3;
    }

    /** Writes the digit into an empty cell, or takes it out of a full one. */
    void toggle(int cell, int digit) {
        cells[cell] ^= digit;
        rows[cell / 9].flip(digit);
        columns[cell % 9].flip(digit);
        boxes[box(cell)].flip(digit);
    }

    BitSet candidates(int cell) {
        BitSet candidates = (BitSet) rows[cell / 9].clone();
        candidates.and(columns[cell % 9]);
        candidates.and(boxes[box(cell)]);
        return candidates;
    }

    int countSolutions(int limit) {
        int tightest = -1;
        BitSet fewest = null;
        for (int cell = 0; cell < cells.length; cell++) {
            if (cells[cell] != 0) continue;
            BitSet candidates = candidates(cell);
            if (fewest == null || candidates.cardinality() < fewest.cardinality()) {
                tightest = cell;
                fewest = candidates;
            }
        }
        if (fewest == null) return 1;
        int count = 0;
        for (int digit = fewest.nextSetBit(0); digit >= 0 && count < limit; digit = fewest.nextSetBit(digit + 1)) {
            toggle(tightest, digit);
            count += countSolutions(limit - count);
            toggle(tightest, digit);
        }
        return count;
    }

    static Sudoku puzzle(Random random) {
        Sudoku sudoku = new Sudoku();
        for (int cell = 0; cell < 81; cell++) sudoku.toggle(cell, (cell / 9 * 3 + cell / 27 + cell) % 9 + 1);
        for (int attempt = 0; attempt < 150; attempt++) {
            int cell = random.nextInt(81);
            int digit = sudoku.cells[cell];
            if (digit == 0) continue;
            sudoku.toggle(cell, digit);
            if (sudoku.countSolutions(2) > 1) sudoku.toggle(cell, digit);
        }
        return sudoku;
    }

    public static void main(String[] args) {
        Random random = new Random(12);
        long checksum = 0;
        for (int i = Integer.parseInt(args[0]); i > 0; i--) checksum = checksum * 31 + Arrays.hashCode(puzzle(random).cells);
        System.out.println(checksum);
    }
}
