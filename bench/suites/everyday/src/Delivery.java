import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;

/** Plans a van's day by dynamic programming: a knapsack for the load, Held-Karp for the tour, and ways to pay. */
public class Delivery {
    record Parcel(int weight, int value) {}

    static long bestLoad(List<Parcel> parcels, int capacity) {
        long[] best = new long[capacity + 1];
        for (Parcel parcel : parcels) {
            for (int room = capacity; room >= parcel.weight(); room--) {
                best[room] = Math.max(best[room], best[room - parcel.weight()] + parcel.value());
            }
        }
        return best[capacity];
    }

    static int shortestTour(int[][] distance) {
        int stops = distance.length;
        int[][] cost = new int[1 << stops][stops];
        for (int[] row : cost) Arrays.fill(row, Integer.MAX_VALUE);
        cost[1][0] = 0;
        for (int visited = 1; visited < 1 << stops; visited++) {
            for (int last = 0; last < stops; last++) {
                if (cost[visited][last] == Integer.MAX_VALUE) continue;
                for (int next = 0; next < stops; next++) {
                    if ((visited & 1 << next) != 0) continue;
                    int total = cost[visited][last] + distance[last][next];
                    if (total < cost[visited | 1 << next][next]) cost[visited | 1 << next][next] = total;
                }
            }
        }
        int best = Integer.MAX_VALUE;
        for (int last = 1; last < stops; last++) best = Math.min(best, cost[(1 << stops) - 1][last] + distance[last][0]);
        return best;
    }

    static int waysToPay(int cents) {
        int[] ways = new int[cents + 1];
        ways[0] = 1;
        for (int coin : new int[] {1, 2, 5, 10, 20, 50, 100, 200}) {
            for (int amount = coin; amount <= cents; amount++) {
                ways[amount] = (ways[amount] + ways[amount - coin]) % 1_000_000_007;
            }
        }
        return ways[cents];
    }

    public static void main(String[] args) {
        Random random = new Random(5);
        long checksum = 0;
        for (int day = Integer.parseInt(args[0]); day > 0; day--) {
            List<Parcel> parcels = new ArrayList<>();
            for (int i = 0; i < 300; i++) parcels.add(new Parcel(1 + random.nextInt(400), 1 + random.nextInt(1000)));
            int[][] distance = new int[15][15];
            for (int[] row : distance) Arrays.setAll(row, column -> 1 + random.nextInt(90));
            int load = (int) bestLoad(parcels, 20_000);
            checksum = checksum * 31 + load + shortestTour(distance) + waysToPay(load);
        }
        System.out.println(checksum);
    }
}
