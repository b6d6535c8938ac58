// gc-stress: 9973
import com.sun.management.GarbageCollectionNotificationInfo;
import java.lang.management.*;
import java.util.*;
import java.util.concurrent.*;
import javax.management.*;
import javax.management.openmbean.CompositeData;
import support.Show;

/** What monitoring libraries listen for: collections, and thresholds of the old space. */
public class MemoryListeners {
    static byte[] ballast;

    public static void main(String[] args) throws Exception {
        var collections = new LinkedBlockingQueue<GarbageCollectionNotificationInfo>();
        for (var collector : ManagementFactory.getGarbageCollectorMXBeans()) {
            ((NotificationEmitter) collector).addNotificationListener((note, _) -> {
                var info = GarbageCollectionNotificationInfo.from((CompositeData) note.getUserData());
                if (info.getGcCause().equals("System.gc()")) collections.add(info);
            }, null, null);
        }
        var alarms = new ConcurrentHashMap<String, MemoryNotificationInfo>();
        ((NotificationEmitter) ManagementFactory.getMemoryMXBean()).addNotificationListener(
                (note, _) -> alarms.put(note.getType(), MemoryNotificationInfo.from((CompositeData) note.getUserData())), null, null);
        MemoryPoolMXBean old = ManagementFactory.getMemoryPoolMXBeans().stream()
                .filter(pool -> pool.getType() == MemoryType.HEAP && pool.isUsageThresholdSupported()).findAny().get();
        long threshold = 20 << 20;
        old.setUsageThreshold(threshold);
        old.setCollectionUsageThreshold(threshold);
        Show.value("at first", old.isUsageThresholdExceeded() + " " + old.isCollectionUsageThresholdExceeded());

        ballast = new byte[24 << 20];
        System.gc();
        while (alarms.size() < 2) Thread.sleep(1);
        new TreeMap<>(alarms).forEach((type, alarm) ->
                Show.value(type, alarm.getPoolName().equals(old.getName()) + " " + (alarm.getUsage().getUsed() >= threshold)));
        Show.value("full", old.getUsageThresholdCount() + " " + (old.getCollectionUsage().getUsed() >= threshold));

        collections.take();
        ballast = null;
        System.gc();
        var latest = collections.take();
        long before = latest.getGcInfo().getMemoryUsageBeforeGc().get(old.getName()).getUsed();
        long after = latest.getGcInfo().getMemoryUsageAfterGc().get(old.getName()).getUsed();
        Show.value(latest.getGcAction(), (before >= threshold) + " " + (after < threshold));
        var collector = ManagementFactory.getPlatformMXBeans(com.sun.management.GarbageCollectorMXBean.class).stream()
                .filter(each -> each.getName().equals(latest.getGcName())).findAny().get();
        Show.value("latest", collector.getLastGcInfo().getId() >= latest.getGcInfo().getId());
        while (old.isUsageThresholdExceeded() || old.isCollectionUsageThresholdExceeded()) System.gc();
        Show.value("cleared", old.getUsageThresholdCount());
    }
}
