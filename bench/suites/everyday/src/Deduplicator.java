import java.nio.ByteBuffer;
import java.util.HashSet;
import java.util.Random;
import java.util.Set;

/** Cuts backups into chunks with a rolling hash, and finds the repeated ones by fingerprints and a Bloom filter. */
public class Deduplicator {
    static final long[] GEAR = new Random(14).longs(256).toArray();
    static final int[] CRC_TABLE = new int[256];

    static {
        for (int i = 0; i < CRC_TABLE.length; i++) {
            int crc = i;
            for (int bit = 0; bit < 8; bit++) crc = (crc & 1) != 0 ? crc >>> 1 ^ 0xEDB88320 : crc >>> 1;
            CRC_TABLE[i] = crc;
        }
    }

    record Fingerprint(long hash, int crc, int length) {}

    private final long[] filter = new long[1 << 14];
    private final Set<Fingerprint> stored = new HashSet<>();
    private long savedBytes;

    static int crc32(ByteBuffer chunk) {
        int crc = -1;
        while (chunk.hasRemaining()) crc = CRC_TABLE[(crc ^ chunk.get()) & 0xff] ^ crc >>> 8;
        return ~crc;
    }

    static long mix(long value) {
        value = (value ^ value >>> 33) * 0xff51afd7ed558ccdL;
        return value ^ value >>> 29;
    }

    static long hash64(ByteBuffer chunk) {
        long hash = chunk.remaining();
        while (chunk.remaining() >= Long.BYTES) hash = Long.rotateLeft(hash ^ mix(chunk.getLong()), 27) * 5 + 1;
        while (chunk.hasRemaining()) hash = hash * 31 + chunk.get();
        return mix(hash);
    }

    /** Adds the hash to the filter, and tells whether it may have been there already. */
    private boolean remember(long hash) {
        boolean seen = true;
        for (int i = 0; i < 4; i++, hash = mix(hash + i)) {
            int bit = Math.floorMod(hash, filter.length * Long.SIZE);
            seen &= (filter[bit / Long.SIZE] & 1L << bit) != 0;
            filter[bit / Long.SIZE] |= 1L << bit;
        }
        return seen;
    }

    void backUp(byte[] data) {
        long rolling = 0;
        for (int start = 0, i = 0; i < data.length; i++) {
            rolling = (rolling << 1) + GEAR[data[i] & 0xff];
            if (rolling >>> 56 != 0 && i < data.length - 1) continue;
            ByteBuffer chunk = ByteBuffer.wrap(data, start, i + 1 - start);
            Fingerprint print = new Fingerprint(hash64(chunk.duplicate()), crc32(chunk), i + 1 - start);
            if (remember(print.hash()) && stored.contains(print)) {
                savedBytes += print.length();
            } else {
                stored.add(print);
            }
            start = i + 1;
        }
    }

    public static void main(String[] args) {
        Random random = new Random(15);
        byte[] disk = new byte[2 << 20];
        random.nextBytes(disk);
        Deduplicator store = new Deduplicator();
        for (int day = Integer.parseInt(args[0]); day > 0; day--) {
            for (int i = 0; i < 300; i++) disk[random.nextInt(disk.length)]++;
            store.backUp(disk);
        }
        System.out.println(store.stored.size() + " " + store.savedBytes);
    }
}
