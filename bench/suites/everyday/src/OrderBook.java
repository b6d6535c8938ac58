import java.util.ArrayDeque;
import java.util.Comparator;
import java.util.Deque;
import java.util.EnumMap;
import java.util.HashMap;
import java.util.Map;
import java.util.Random;
import java.util.TreeMap;
import java.util.function.Consumer;

/** Simulates an exchange that matches limit orders by price and time, and cancels the old ones. */
public class OrderBook {
    enum Side { BUY, SELL }

    record Trade(long buyer, long seller, int price, int quantity) {}

    static final class Order {
        final long id;
        final Side side;
        final int price;
        int quantity;

        Order(long id, Side side, int price, int quantity) {
            this.id = id;
            this.side = side;
            this.price = price;
            this.quantity = quantity;
        }
    }

    private final Map<Side, TreeMap<Integer, Deque<Order>>> levels = new EnumMap<>(Side.class);
    private final Map<Long, Order> resting = new HashMap<>();
    private final Consumer<Trade> listener;

    OrderBook(Consumer<Trade> listener) {
        this.listener = listener;
        levels.put(Side.BUY, new TreeMap<>(Comparator.reverseOrder()));
        levels.put(Side.SELL, new TreeMap<>());
    }

    void submit(Order order) {
        boolean buying = order.side == Side.BUY;
        TreeMap<Integer, Deque<Order>> opposite = levels.get(buying ? Side.SELL : Side.BUY);
        while (order.quantity > 0 && !opposite.isEmpty()) {
            Order best = opposite.firstEntry().getValue().peekFirst();
            if (buying ? best.price > order.price : best.price < order.price) break;
            int quantity = Math.min(order.quantity, best.quantity);
            listener.accept(new Trade(buying ? order.id : best.id, buying ? best.id : order.id, best.price, quantity));
            order.quantity -= quantity;
            best.quantity -= quantity;
            if (best.quantity == 0) cancel(best.id);
        }
        if (order.quantity > 0) {
            levels.get(order.side).computeIfAbsent(order.price, price -> new ArrayDeque<>()).addLast(order);
            resting.put(order.id, order);
        }
    }

    void cancel(long id) {
        Order order = resting.remove(id);
        if (order == null) return;
        Deque<Order> level = levels.get(order.side).get(order.price);
        level.remove(order);
        if (level.isEmpty()) levels.get(order.side).remove(order.price);
    }

    public static void main(String[] args) {
        long[] checksum = {0};
        OrderBook book = new OrderBook(
            trade -> checksum[0] += (long) trade.price() * trade.quantity() + (trade.buyer() ^ trade.seller()));
        Random random = new Random(7);
        int orders = Integer.parseInt(args[0]);
        int middle = 100_000;
        for (long id = 0; id < orders; id++) {
            middle += random.nextInt(3) - 1;
            Side side = random.nextBoolean() ? Side.BUY : Side.SELL;
            int margin = random.nextInt(120) - 30;
            book.submit(new Order(id, side, side == Side.BUY ? middle - margin : middle + margin, 1 + random.nextInt(100)));
            book.cancel(id - 5000);
        }
        System.out.println(checksum[0]);
    }
}
