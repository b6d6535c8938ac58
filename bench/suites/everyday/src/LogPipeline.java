import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.TreeMap;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.LongAdder;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** One thread writes batches of access-log lines into a queue; two workers parse them and add up the traffic. */
public class LogPipeline {
    static final Pattern LINE = Pattern.compile("(\\S+) - \"(GET|POST) ([^ ?]+)\\S*\" (\\d{3}) (\\d+)");
    static final String[] PAGES = {"/", "/login", "/cart", "/search", "/api/items", "/api/users", "/static/app.js"};
    static final int WORKERS = 2;

    private final BlockingQueue<List<String>> queue = new ArrayBlockingQueue<>(16);
    private final Map<String, LongAdder> bytesByPage = new ConcurrentHashMap<>();
    private final Map<String, Integer> errorsByClient = new ConcurrentHashMap<>();

    void produce(int batches) throws InterruptedException {
        Random random = new Random(13);
        for (int i = 0; i < batches; i++) {
            List<String> batch = new ArrayList<>();
            while (batch.size() < 200) {
                batch.add("client" + random.nextInt(500) + " - \"" + (random.nextInt(4) == 0 ? "POST " : "GET ")
                    + PAGES[random.nextInt(PAGES.length)] + "?session=" + Integer.toHexString(random.nextInt())
                    + "\" " + (random.nextInt(10) == 0 ? 404 : 200) + " " + random.nextInt(50_000));
            }
            queue.put(batch);
        }
        for (int i = 0; i < WORKERS; i++) queue.put(List.of());
    }

    Void consume() throws InterruptedException {
        for (List<String> batch; !(batch = queue.take()).isEmpty(); ) {
            for (String line : batch) {
                Matcher matcher = LINE.matcher(line);
                if (!matcher.matches()) continue;
                String page = matcher.group(2).toLowerCase() + " " + matcher.group(3);
                bytesByPage.computeIfAbsent(page, key -> new LongAdder()).add(Long.parseLong(matcher.group(5)));
                if (Integer.parseInt(matcher.group(4)) >= 400) errorsByClient.merge(matcher.group(1), 1, Integer::sum);
            }
        }
        return null;
    }

    public static void main(String[] args) throws InterruptedException {
        LogPipeline pipeline = new LogPipeline();
        try (ExecutorService workers = Executors.newFixedThreadPool(WORKERS)) {
            for (int i = 0; i < WORKERS; i++) workers.submit(pipeline::consume);
            pipeline.produce(Integer.parseInt(args[0]));
        }
        System.out.println(new TreeMap<>(pipeline.bytesByPage) + " " + pipeline.errorsByClient.hashCode());
    }
}
