import java.io.ByteArrayOutputStream;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.Comparator;
import java.util.PriorityQueue;
import java.util.Random;

/** Compresses text with a sliding window and Huffman codes, and expands it again. */
public class Compressor {
    record Node(long weight, int symbol, Node zero, Node one) {}

    /** Writes each ASCII byte as itself, and a repeat as 128 plus its length and two bytes of distance. */
    static byte[] removeRepeats(byte[] data) {
        ByteArrayOutputStream out = new ByteArrayOutputStream();
        int[] lastSeen = new int[1 << 14];
        for (int i = 0; i < data.length; ) {
            int length = 0;
            int earlier = 0;
            if (i + 3 < data.length) {
                int hash = (data[i] << 24 | data[i + 1] << 16 | data[i + 2] << 8 | data[i + 3]) * 0x9E3779B1 >>> 18;
                earlier = lastSeen[hash];
                lastSeen[hash] = i;
                while (length < 127 && i + length < data.length && data[earlier + length] == data[i + length]) length++;
            }
            if (length >= 4 && i > earlier && i - earlier < 65536) {
                out.write(128 + length);
                out.write(i - earlier >> 8);
                out.write(i - earlier);
                i += length;
            } else {
                out.write(data[i++]);
            }
        }
        return out.toByteArray();
    }

    static byte[] restoreRepeats(byte[] tokens, int size) {
        byte[] data = new byte[size];
        for (int in = 0, out = 0; in < tokens.length; ) {
            int token = tokens[in++] & 0xff;
            if (token < 128) {
                data[out++] = (byte) token;
                continue;
            }
            int distance = (tokens[in++] & 0xff) << 8 | tokens[in++] & 0xff;
            for (int end = out + token - 128; out < end; out++) data[out] = data[out - distance];
        }
        return data;
    }

    static Node huffmanTree(byte[] data) {
        long[] counts = new long[256];
        for (byte symbol : data) counts[symbol & 0xff]++;
        PriorityQueue<Node> queue = new PriorityQueue<>(Comparator.comparingLong(Node::weight));
        for (int symbol = 0; symbol < 256; symbol++) queue.add(new Node(counts[symbol] + 1, symbol, null, null));
        while (queue.size() > 1) {
            Node zero = queue.poll();
            Node one = queue.poll();
            queue.add(new Node(zero.weight() + one.weight(), -1, zero, one));
        }
        return queue.poll();
    }

    static void assignCodes(Node node, String prefix, String[] codes) {
        if (node.zero() == null) {
            codes[node.symbol()] = prefix;
        } else {
            assignCodes(node.zero(), prefix + '0', codes);
            assignCodes(node.one(), prefix + '1', codes);
        }
    }

    static byte[] encode(byte[] data, Node tree) {
        String[] codes = new String[256];
        assignCodes(tree, "", codes);
        byte[] packed = new byte[data.length + 1];
        int bit = 0;
        for (byte symbol : data) {
            String code = codes[symbol & 0xff];
            for (int i = 0; i < code.length(); i++, bit++) packed[bit / 8] |= (byte) (code.charAt(i) - '0' << bit % 8);
        }
        return Arrays.copyOf(packed, (bit + 7) / 8);
    }

    static byte[] decode(byte[] packed, Node tree, int size) {
        byte[] data = new byte[size];
        for (int i = 0, bit = 0; i < size; i++) {
            Node node = tree;
            for (; node.zero() != null; bit++) node = (packed[bit / 8] >> bit % 8 & 1) == 0 ? node.zero() : node.one();
            data[i] = (byte) node.symbol();
        }
        return data;
    }

    public static void main(String[] args) {
        String[] words = "it was the best of times and worst age wisdom foolishness epoch belief season light".split(" ");
        Random random = new Random(10);
        StringBuilder text = new StringBuilder();
        while (text.length() < 500_000) text.append(words[random.nextInt(words.length)]).append(random.nextInt(30)).append(' ');
        long checksum = 0;
        for (int i = Integer.parseInt(args[0]); i > 0; i--) {
            byte[] data = text.substring(i).getBytes(StandardCharsets.US_ASCII);
            byte[] tokens = removeRepeats(data);
            Node tree = huffmanTree(tokens);
            byte[] packed = encode(tokens, tree);
            if (!Arrays.equals(data, restoreRepeats(decode(packed, tree, tokens.length), data.length))) throw new AssertionError();
            checksum = checksum * 31 + Arrays.hashCode(packed);
        }
        System.out.println(checksum);
    }
}
