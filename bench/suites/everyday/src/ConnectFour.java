/** Plays Connect Four against itself with an alpha-beta search. */
public class ConnectFour {
    enum Disc {
        RED, YELLOW;

        Disc opponent() {
            return this == RED ? YELLOW : RED;
        }
    }

    record Choice(int column, int score) {}

    static final int COLUMNS = 7;
    static final int ROWS = 6;
    static final int WIN = 1_000_000;
    static final int[] CENTRE_FIRST = {3, 2, 4, 1, 5, 0, 6};
    static final int[][] DIRECTIONS = {{1, 0}, {0, 1}, {1, 1}, {1, -1}};

    private final Disc[][] board = new Disc[COLUMNS][ROWS];
    private final int[] heights = new int[COLUMNS];
    private long positions;

    private boolean holds(int column, int row, Disc disc) {
        return column >= 0 && column < COLUMNS && row >= 0 && row < ROWS && board[column][row] == disc;
    }

    private int lineThrough(int column, int row, int[] direction) {
        int length = 1;
        for (int sign = -1; sign <= 1; sign += 2) {
            int dx = sign * direction[0];
            int dy = sign * direction[1];
            for (int x = column + dx, y = row + dy; holds(x, y, board[column][row]); x += dx, y += dy) length++;
        }
        return length;
    }

    /** Returns whether the move wins. */
    boolean drop(int column, Disc disc) {
        int row = heights[column]++;
        board[column][row] = disc;
        for (int[] direction : DIRECTIONS) {
            if (lineThrough(column, row, direction) >= 4) return true;
        }
        return false;
    }

    private int evaluate(Disc player) {
        int score = 0;
        for (int column = 0; column < COLUMNS; column++) {
            for (int row = 0; row < heights[column]; row++) {
                int worth = 4 - Math.abs(column - 3);
                for (int[] direction : DIRECTIONS) worth += lineThrough(column, row, direction);
                score += board[column][row] == player ? worth : -worth;
            }
        }
        return score;
    }

    Choice search(Disc player, int depth, int alpha, int beta) {
        positions++;
        if (depth == 0) return new Choice(-1, evaluate(player));
        Choice best = null;
        for (int column : CENTRE_FIRST) {
            if (heights[column] == ROWS) continue;
            int score = drop(column, player) ? WIN + depth : -search(player.opponent(), depth - 1, -beta, -alpha).score();
            board[column][--heights[column]] = null;
            if (best == null || score > best.score()) best = new Choice(column, score);
            alpha = Math.max(alpha, score);
            if (alpha >= beta) break;
        }
        return best == null ? new Choice(-1, 0) : best;
    }

    public static void main(String[] args) {
        int depth = Integer.parseInt(args[0]);
        for (int opening = 0; opening < Integer.parseInt(args[1]); opening++) {
            ConnectFour game = new ConnectFour();
            game.drop(opening, Disc.YELLOW);
            StringBuilder moves = new StringBuilder();
            for (Disc player = Disc.RED; ; player = player.opponent()) {
                int column = game.search(player, depth, -2 * WIN, 2 * WIN).column();
                if (column < 0 || game.drop(column, player)) break;
                moves.append(column);
            }
            System.out.println(moves + " " + game.positions);
        }
    }
}
