// options: -Xmx64m
// gc-stress: 20011
import java.util.SplittableRandom;
import support.Edges;
import support.Show;

/**
 * Threads move the only references to old objects about while collections run, so a missing barrier or root loses one.
 * Each node carries what is needed to check it.
 */
public class MutatingGraph {
    static final class Node {
        final int id, hash;
        final int[] payload;
        Node child;

        Node(int id, int size) {
            this.id = id;
            hash = id % 8 == 0 ? System.identityHashCode(this) : 0;
            payload = new int[size];
            payload[size - 1] = ~id;
        }

        int checked() {
            if (payload[payload.length - 1] != ~id || hash != 0 && hash != System.identityHashCode(this))
                throw new AssertionError(id);
            return id;
        }
    }

    static long mutate(int seed) {
        var random = new SplittableRandom(seed);
        Node[] table = new Node[20_000];
        for (int i = 0; i < table.length; i++) table[i] = new Node(i, 4);
        for (int step = 0; step < 600_000; step++) {
            int from = random.nextInt(table.length - 8), to = random.nextInt(table.length - 8);
            Node a = table[from], b = table[to];
            switch (step % 5) {
                case 0 -> table[from] = new Node(step, step % 5000 == 0 ? 40_000 : 1 + step % 120);
                case 1 -> a.child = new Node(step, 30);
                case 2 -> {
                    Node moved = a.child;
                    a.child = null;
                    b.child = moved;
                }
                case 3 -> {
                    table[from] = b;
                    table[to] = a;
                    a.checked();
                }
                default -> {
                    Node[] saved = java.util.Arrays.copyOfRange(table, from, from + 8);
                    System.arraycopy(table, to, table, from, 8);
                    System.arraycopy(saved.clone(), 0, table, to, 8);
                }
            }
        }
        long hash = 0;
        for (Node node : table)
            hash = Edges.mix(hash, node.checked() + (node.child == null ? 0L : node.child.checked()));
        return hash;
    }

    public static void main(String[] args) throws Exception {
        long[] results = new long[3];
        Thread[] threads = new Thread[results.length];
        for (int i = 0; i < threads.length; i++) {
            int index = i;
            threads[i] = Thread.ofPlatform().start(() -> results[index] = mutate(index));
        }
        for (Thread thread : threads) thread.join();
        Show.value("checksums", results);
    }
}
