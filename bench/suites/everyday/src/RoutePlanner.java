import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.PriorityQueue;
import java.util.Random;

/** Finds shortest routes on a grid of roads with Dijkstra's algorithm. */
public class RoutePlanner {
    record Road(int to, double minutes) {}

    record Visit(int town, double minutes) {}

    private final List<List<Road>> roads = new ArrayList<>();

    RoutePlanner(int side, Random random) {
        for (int town = 0; town < side * side; town++) roads.add(new ArrayList<>());
        for (int town = 0; town < side * side; town++) {
            if (town % side > 0) connect(town, town - 1, 1 + 9 * random.nextDouble());
            if (town >= side) connect(town, town - side, 1 + 9 * random.nextDouble());
            if (random.nextInt(200) == 0) connect(town, random.nextInt(side * side), 120);
        }
    }

    private void connect(int from, int to, double minutes) {
        roads.get(from).add(new Road(to, minutes));
        roads.get(to).add(new Road(from, minutes));
    }

    double fastest(int start, int goal) {
        double[] best = new double[roads.size()];
        Arrays.fill(best, Double.POSITIVE_INFINITY);
        best[start] = 0;
        PriorityQueue<Visit> frontier = new PriorityQueue<>(Comparator.comparingDouble(Visit::minutes));
        frontier.add(new Visit(start, 0));
        while (!frontier.isEmpty()) {
            Visit visit = frontier.poll();
            if (visit.town() == goal) break;
            if (visit.minutes() > best[visit.town()]) continue;
            for (Road road : roads.get(visit.town())) {
                double arrival = visit.minutes() + road.minutes();
                if (arrival < best[road.to()]) {
                    best[road.to()] = arrival;
                    frontier.add(new Visit(road.to(), arrival));
                }
            }
        }
        return best[goal];
    }

    public static void main(String[] args) {
        int side = Integer.parseInt(args[0]);
        Random random = new Random(2);
        RoutePlanner planner = new RoutePlanner(side, random);
        double total = 0;
        for (int i = Integer.parseInt(args[1]); i > 0; i--) {
            total += planner.fastest(random.nextInt(side * side), random.nextInt(side * side));
        }
        System.out.println(total);
    }
}
