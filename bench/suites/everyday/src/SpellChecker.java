import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.TreeMap;

/** Corrects typing errors by trying every edit of a word, and counts its completions in a trie. */
public class SpellChecker {
    static final class Trie {
        private final Map<Character, Trie> children = new TreeMap<>();
        private boolean endsWord;

        void add(String word) {
            Trie node = this;
            for (char letter : word.toCharArray()) node = node.children.computeIfAbsent(letter, key -> new Trie());
            node.endsWord = true;
        }

        int completions(String prefix) {
            if (!prefix.isEmpty()) {
                Trie child = children.get(prefix.charAt(0));
                return child == null ? 0 : child.completions(prefix.substring(1));
            }
            int count = endsWord ? 1 : 0;
            for (Trie child : children.values()) count += child.completions("");
            return count;
        }
    }

    static List<String> edits(String word) {
        List<String> edits = new ArrayList<>();
        for (int i = 0; i <= word.length(); i++) {
            String left = word.substring(0, i);
            String right = word.substring(i);
            if (right.length() > 0) edits.add(left + right.substring(1));
            if (right.length() > 1) edits.add(left + right.charAt(1) + right.charAt(0) + right.substring(2));
            for (char letter = 'a'; letter <= 'z'; letter++) {
                edits.add(left + letter + right);
                if (right.length() > 0) edits.add(left + letter + right.substring(1));
            }
        }
        return edits;
    }

    static String correct(String word, Map<String, Integer> frequencies) {
        if (frequencies.containsKey(word)) return word;
        return edits(word).stream()
            .filter(frequencies::containsKey)
            .max(Comparator.comparing(frequencies::get))
            .orElse(word);
    }

    static String randomWord(Random random) {
        StringBuilder word = new StringBuilder();
        for (int syllables = 2 + random.nextInt(3); syllables > 0; syllables--) {
            word.append("bcdfghlmnprst".charAt(random.nextInt(13))).append("aeiou".charAt(random.nextInt(5)));
        }
        return word.toString();
    }

    public static void main(String[] args) {
        Random random = new Random(8);
        Map<String, Integer> frequencies = new HashMap<>();
        for (int i = 0; i < 60_000; i++) frequencies.merge(randomWord(random), 1, Integer::sum);
        Trie trie = new Trie();
        frequencies.keySet().forEach(trie::add);
        long checksum = 0;
        for (int i = Integer.parseInt(args[0]); i > 0; i--) {
            char[] typed = randomWord(random).toCharArray();
            typed[random.nextInt(typed.length)] = (char) ('a' + random.nextInt(26));
            String word = correct(new String(typed), frequencies);
            checksum = checksum * 31 + word.hashCode() + trie.completions(word.substring(0, 3));
        }
        System.out.println(checksum);
    }
}
