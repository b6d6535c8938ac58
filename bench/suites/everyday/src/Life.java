import java.util.Arrays;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Random;
import java.util.Set;

/** Conway's Game of Life in the two usual ways: on a grid that wraps around, and as a set of living cells. */
public class Life {
    record Cell(int x, int y) {}

    static int neighbours(boolean[][] grid, int row, int column) {
        int size = grid.length;
        int count = 0;
        for (int down = -1; down <= 1; down++) {
            for (int right = -1; right <= 1; right++) {
                if (down == 0 && right == 0) continue;
                if (grid[(row + down + size) % size][(column + right + size) % size]) count++;
            }
        }
        return count;
    }

    static boolean[][] step(boolean[][] grid) {
        boolean[][] next = new boolean[grid.length][grid.length];
        for (int row = 0; row < grid.length; row++) {
            for (int column = 0; column < grid.length; column++) {
                int count = neighbours(grid, row, column);
                next[row][column] = count == 3 || count == 2 && grid[row][column];
            }
        }
        return next;
    }

    static Set<Cell> step(Set<Cell> alive) {
        Map<Cell, Integer> counts = new HashMap<>();
        for (Cell cell : alive) {
            for (int dx = -1; dx <= 1; dx++) {
                for (int dy = -1; dy <= 1; dy++) {
                    if (dx != 0 || dy != 0) counts.merge(new Cell(cell.x() + dx, cell.y() + dy), 1, Integer::sum);
                }
            }
        }
        Set<Cell> next = new HashSet<>();
        counts.forEach((cell, count) -> {
            if (count == 3 || count == 2 && alive.contains(cell)) next.add(cell);
        });
        return next;
    }

    public static void main(String[] args) {
        Random random = new Random(6);
        boolean[][] grid = new boolean[160][160];
        Set<Cell> alive = new HashSet<>();
        for (int i = 0; i < 9000; i++) grid[random.nextInt(160)][random.nextInt(160)] = true;
        for (int i = 0; i < 3000; i++) alive.add(new Cell(random.nextInt(90), random.nextInt(90)));
        long checksum = 0;
        for (int generation = Integer.parseInt(args[0]); generation > 0; generation--) {
            grid = step(grid);
            alive = step(alive);
            checksum = checksum * 31 + alive.size() + Arrays.hashCode(grid[generation % 160]);
        }
        System.out.println(checksum);
    }
}
