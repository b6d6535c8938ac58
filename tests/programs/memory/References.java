// options: -Xmx64m
// gc-stress: 199
import java.lang.ref.*;
import java.util.*;
import java.util.concurrent.CountDownLatch;
import support.Show;

/** Weak, phantom and soft references are cleared when they must be, and only then. */
public class References {
    static Object strong = new Object();

    public static void main(String[] args) throws Exception {
        var queue = new ReferenceQueue<Object>();
        var kept = new WeakReference<>(strong, queue);
        var weak = new WeakReference<>(new Object(), queue);
        var phantom = new PhantomReference<>(new Object(), queue);
        var soft = new SoftReference<>(new int[] {7});
        var behindSoft = new WeakReference<>(soft.get());
        System.gc();
        Show.value("after a collection",
                List.of(kept.get() == strong, weak.get() == null, phantom.refersTo(null), behindSoft.get() != null));
        Show.value("enqueued",
                Set.of(queue.remove(), queue.remove()).equals(Set.of(weak, phantom)) && queue.poll() == null);
        strong = null;
        System.gc();
        Show.value("an old referent", queue.remove() == kept && kept.get() == null);

        var cleaned = new CountDownLatch(1);
        Cleaner.create().register(new Object(), cleaned::countDown);
        var map = new WeakHashMap<Object, Integer>();
        Object[] keys = new Object[1000];
        for (int i = 0; i < keys.length; i++) map.put(keys[i] = new Object(), i);
        Arrays.fill(keys, 10, keys.length, null);
        System.gc();
        cleaned.await();
        while (map.size() > 10) Thread.sleep(1);
        Show.value("weak map", map.size() + " " + map.get(keys[9]));

        var cache = new ArrayList<SoftReference<byte[]>>();
        for (int i = 0; i < 400; i++) cache.add(new SoftReference<>(new byte[1 << 19]));
        Show.value("soft references give way", cache.stream().anyMatch(reference -> reference.refersTo(null)));
    }
}
