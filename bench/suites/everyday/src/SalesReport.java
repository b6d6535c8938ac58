import static java.util.stream.Collectors.counting;
import static java.util.stream.Collectors.groupingBy;
import static java.util.stream.Collectors.joining;
import static java.util.stream.Collectors.summingLong;

import java.time.LocalDate;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.TreeMap;
import java.util.stream.Stream;

/** Groups, filters and ranks orders with streams and collectors. */
public class SalesReport {
    enum Region { NORTH, EAST, SOUTH, WEST }

    record Line(String product, int quantity, long cents) {
        long total() {
            return quantity * cents;
        }
    }

    record Order(String customer, Region region, LocalDate date, List<Line> lines) {
        long total() {
            return lines.stream().mapToLong(Line::total).sum();
        }
    }

    static Order randomOrder(Random random) {
        List<Line> lines = Stream
            .generate(() -> new Line("product-" + random.nextInt(300), 1 + random.nextInt(5), 99 + random.nextInt(9000)))
            .limit(1 + random.nextInt(5))
            .toList();
        LocalDate date = LocalDate.of(2020, 1, 1).plusDays(random.nextInt(1400));
        return new Order("customer-" + random.nextInt(2000), Region.values()[random.nextInt(4)], date, lines);
    }

    static String report(List<Order> orders, LocalDate since) {
        List<Order> recent = orders.stream().filter(order -> order.date().isAfter(since)).toList();
        var revenue = recent.stream().collect(groupingBy(Order::region, TreeMap::new,
            groupingBy(order -> order.date().getMonth(), TreeMap::new, summingLong(Order::total))));
        String bestSellers = recent.stream()
            .flatMap(order -> order.lines().stream())
            .collect(groupingBy(Line::product, counting()))
            .entrySet().stream()
            .sorted(Map.Entry.<String, Long>comparingByValue().reversed().thenComparing(Map.Entry.comparingByKey()))
            .limit(10)
            .map(Map.Entry::getKey)
            .collect(joining(", "));
        long bigSpenders = recent.stream().filter(order -> order.total() > 60_000).map(Order::customer).distinct().count();
        Order largest = recent.stream().max(Comparator.comparingLong(Order::total)).orElseThrow();
        return revenue + "\n" + bestSellers + "\n" + bigSpenders + "\n" + largest;
    }

    public static void main(String[] args) {
        Random random = new Random(9);
        List<Order> orders = Stream.generate(() -> randomOrder(random)).limit(30_000).toList();
        long checksum = 0;
        for (int i = Integer.parseInt(args[0]); i > 0; i--) {
            checksum = checksum * 31 + report(orders, LocalDate.of(2020, 1, 1).plusWeeks(i % 100)).hashCode();
        }
        System.out.println(checksum);
    }
}
