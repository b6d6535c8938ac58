import java.util.ArrayDeque;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Queue;
import java.util.Random;
import java.util.Set;

/** Counts triangles, suggests friends and measures degrees of separation in a graph of hash sets. */
public class SocialGraph {
    private final Map<Integer, Set<Integer>> friends = new HashMap<>();

    void befriend(int a, int b) {
        if (a == b) return;
        friends.computeIfAbsent(a, key -> new HashSet<>()).add(b);
        friends.computeIfAbsent(b, key -> new HashSet<>()).add(a);
    }

    long triangles() {
        long count = 0;
        for (Set<Integer> circle : friends.values()) {
            for (int friend : circle) {
                Set<Integer> common = new HashSet<>(circle);
                common.retainAll(friends.get(friend));
                count += common.size();
            }
        }
        return count / 6;
    }

    int suggestion(int person) {
        Set<Integer> known = friends.get(person);
        Map<Integer, Integer> mutual = new HashMap<>();
        for (int friend : known) {
            for (int other : friends.get(friend)) {
                if (other != person && !known.contains(other)) mutual.merge(other, 1, Integer::sum);
            }
        }
        return mutual.entrySet().stream()
            .max(Map.Entry.<Integer, Integer>comparingByValue().thenComparing(Map.Entry.comparingByKey()))
            .map(Map.Entry::getKey)
            .orElse(-1);
    }

    long separation(int start) {
        Map<Integer, Integer> distances = new HashMap<>(Map.of(start, 0));
        Queue<Integer> queue = new ArrayDeque<>(distances.keySet());
        long total = 0;
        while (!queue.isEmpty()) {
            int person = queue.remove();
            int distance = distances.get(person);
            total += distance;
            for (int friend : friends.get(person)) {
                if (distances.putIfAbsent(friend, distance + 1) == null) queue.add(friend);
            }
        }
        return total;
    }

    public static void main(String[] args) {
        int people = Integer.parseInt(args[0]);
        Random random = new Random(3);
        SocialGraph graph = new SocialGraph();
        for (int person = 0; person < people; person++) {
            for (int i = 0; i < 7; i++) graph.befriend(person, (person + 1 + random.nextInt(40)) % people);
            graph.befriend(person, random.nextInt(people));
        }
        long checksum = graph.triangles();
        for (int person = 0; person < people; person++) checksum += graph.suggestion(person);
        for (int i = 0; i < 10; i++) checksum += graph.separation(random.nextInt(people));
        System.out.println(checksum);
    }
}
