import java.util.Arrays;
import java.util.PriorityQueue;
import java.util.Random;
import java.util.function.LongSupplier;

/** Loops whose branches the data decides, and loads past stores to other arrays: first hot, then on awkward inputs. */
public class BranchesOnData {
    static final class Cell {
        int low;
        double high;
    }

    record Node(int symbol, Node zero, Node one) {}

    static int filter(int[] values, int[] kept) {
        int count = 0;
        for (int value : values) {
            if (value > 0) kept[count++] = value;
        }
        return count;
    }

    static int partition(int[] values) {
        int border = 0;
        for (int i = 0; i < values.length; i++) {
            if (values[i] < 0) {
                int other = values[border];
                values[border++] = values[i];
                values[i] = other;
            }
        }
        return border;
    }

    static long meet(int[] values, int pivot) {
        long sum = 0;
        for (int i = 0, j = values.length - 1; i < j; i++, j--) {
            while (values[i] < pivot) i++;
            while (values[j] > pivot) j--;
            sum = sum * 31 + i * 1000 + j;
        }
        return sum;
    }

    static long pick(int[] keys, int[] first, int[] second, Cell cell) {
        long sum = 0;
        int i = 0, j = 0;
        for (int key : keys) {
            if (key < 0) {
                sum += first[i++];
                cell.low = i;
            } else {
                sum -= second[j++];
                cell.high = sum * 0.5;
            }
        }
        return sum + cell.low + (long) cell.high;
    }

    static int search(int[] sorted, int key) {
        int low = 0, high = sorted.length - 1;
        while (low <= high) {
            int middle = (low + high) >>> 1;
            if (sorted[middle] < key) low = middle + 1;
            else if (sorted[middle] > key) high = middle - 1;
            else return middle;
        }
        return ~low;
    }

    static long decode(int[] bits, Node root) {
        long text = 0;
        Node node = root;
        for (int bit : bits) {
            node = (bit & 1) == 0 ? node.zero() : node.one();
            if (node.zero() == null) {
                text = text * 31 + node.symbol();
                node = root;
            }
        }
        return text;
    }

    static Node tree(int depth, int symbol) {
        return depth == 0 ? new Node(symbol, null, null) : new Node(0, tree(depth - 1, 2 * symbol), tree(depth - 1, 2 * symbol + 1));
    }

    static long drain(int[] values) {
        PriorityQueue<Double> queue = new PriorityQueue<>();
        for (int value : values) queue.add(value == 7 ? Double.NaN : value * 0.5);
        long sum = 0;
        while (!queue.isEmpty()) sum = sum * 3 + queue.poll().longValue();
        return sum;
    }

    static long addWeight(int[] weights, int item, int[] best) {
        for (int room = 0; room < best.length; room++) best[room] += weights[item] + room;
        return Arrays.hashCode(best);
    }

    static long divide(int[] values, int divisor) {
        long sum = 0;
        for (int value : values) sum = (sum ^ value / divisor) * 5 + value % divisor;
        return sum;
    }

    static int inside(int[] values, int[] table) {
        int sum = 0;
        for (int value : values) sum = sum * 3 ^ (value >= 0 && value < table.length ? table[value] : 1);
        return sum;
    }

    static void show(String name, LongSupplier work) {
        try {
            System.out.println(name + " " + work.getAsLong());
        } catch (RuntimeException e) {
            System.out.println(name + " " + e.getClass().getName());
        }
    }

    public static void main(String[] args) {
        Random random = new Random(1);
        int[] sorted = random.ints(500, -1000, 1000).sorted().toArray();
        Node root = tree(5, 0);
        long sum = 0;
        for (int round = 0; round < 1500; round++) {
            int[] values = random.ints(200, -1000, 1000).toArray(), other = new int[200];
            sum = sum * 31 + filter(values, other) + pick(values, sorted, other, new Cell()) + decode(values, root);
            for (int value : values) sum += search(sorted, value);
            sum += addWeight(sorted, round % 500, other) + divide(values, round - 2000) + inside(values, sorted);
            sum += (round % 8 == 0 ? drain(values) : 0) + meet(values, round % 100) + partition(values) + Arrays.hashCode(values);
        }
        System.out.println(sum);

        int[] values = random.ints(200, -9, 9).toArray(), negative = {-1, -2, -3}, few = new int[5];
        show("no room needed", () -> filter(negative, new int[0]));
        show("too little room", () -> filter(values, few));
        System.out.println(Arrays.toString(few));
        show("other side is empty", () -> pick(negative, sorted, new int[0], new Cell()));
        show("other side is null", () -> pick(negative, sorted, null, new Cell()));
        show("side is too short", () -> pick(values, few, sorted, new Cell()));
        for (int pivot : new int[] {-10, -9, 0, 8, 9}) show("meet at " + pivot, () -> meet(values, pivot));
        show("ties and NaN", () -> drain(values));
        show("weights are the table", () -> addWeight(few, 2, few));
        int[] extremes = {Integer.MIN_VALUE, Integer.MAX_VALUE, -1, 0, 1, Integer.MIN_VALUE + 1, 1 << 30, -7};
        for (int divisor : extremes) show("divided by " + divisor, () -> divide(extremes, divisor));
        show("inside", () -> inside(extremes, few));
    }
}
