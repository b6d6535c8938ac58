import java.util.Random;

/** Searches that follow each other in one compiled method, and look for the same value. */
public class SuccessiveSearches {
    static int parent(byte[] path) {
        int at = path.length - 1;
        if (at > 0 && path[at] == '/') at--;
        while (at > 0 && path[at] != '/') at--;
        return at;
    }

    static int separator(byte[] path) {
        int at = path.length;
        while (--at >= 0 && path[at] != '/') {}
        return at;
    }

    static int both(byte[] path) {
        return 100 * parent(path) + separator(path);
    }

    public static void main(String[] arguments) {
        Random random = new Random(1);
        byte[][] paths = new byte[500][];
        for (int index = 0; index < paths.length; index++) {
            byte[] path = paths[index] = new byte[3 + random.nextInt(50)];
            for (int at = 0; at < path.length; at++) path[at] = (byte) (at == 0 || at < path.length - 1 && random.nextInt(12) == 0 ? '/' : 'a');
        }
        long digest = 0;
        for (int round = 0; round < 1_000_000; round++) digest = 31 * digest + both(paths[round % 500]);
        System.out.println(digest);
    }
}
