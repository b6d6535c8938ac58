import java.util.Random;

/** Compares strands of DNA by dynamic programming: edit distance, and a global alignment with its traceback. */
public class Alignment {
    static final int GAP = -2;

    static int editDistance(String a, String b) {
        int[] previous = new int[b.length() + 1];
        int[] current = new int[b.length() + 1];
        for (int j = 0; j <= b.length(); j++) previous[j] = j;
        for (int i = 1; i <= a.length(); i++) {
            current[0] = i;
            for (int j = 1; j <= b.length(); j++) {
                int cost = a.charAt(i - 1) == b.charAt(j - 1) ? 0 : 1;
                current[j] = Math.min(Math.min(current[j - 1], previous[j]) + 1, previous[j - 1] + cost);
            }
            int[] swap = previous;
            previous = current;
            current = swap;
        }
        return previous[b.length()];
    }

    static int match(char a, char b) {
        return a == b ? 2 : -1;
    }

    static String align(String a, String b) {
        int[][] score = new int[a.length() + 1][b.length() + 1];
        for (int i = 0; i <= a.length(); i++) score[i][0] = i * GAP;
        for (int j = 0; j <= b.length(); j++) score[0][j] = j * GAP;
        for (int i = 1; i <= a.length(); i++) {
            for (int j = 1; j <= b.length(); j++) {
                int diagonal = score[i - 1][j - 1] + match(a.charAt(i - 1), b.charAt(j - 1));
                score[i][j] = Math.max(diagonal, Math.max(score[i - 1][j], score[i][j - 1]) + GAP);
            }
        }
        StringBuilder steps = new StringBuilder();
        for (int i = a.length(), j = b.length(); i > 0 && j > 0; ) {
            if (score[i][j] == score[i - 1][j] + GAP) {
                steps.append('D');
                i--;
            } else if (score[i][j] == score[i][j - 1] + GAP) {
                steps.append('I');
                j--;
            } else {
                steps.append(a.charAt(--i) == b.charAt(--j) ? '=' : 'X');
            }
        }
        return steps.reverse().toString();
    }

    static String mutate(String strand, Random random) {
        StringBuilder result = new StringBuilder();
        for (char base : strand.toCharArray()) {
            if (random.nextInt(10) > 0) result.append(base);
            if (random.nextInt(10) == 0) result.append("ACGT".charAt(random.nextInt(4)));
        }
        return result.toString();
    }

    public static void main(String[] args) {
        Random random = new Random(4);
        StringBuilder ancestor = new StringBuilder();
        for (int i = 0; i < 800; i++) ancestor.append("ACGT".charAt(random.nextInt(4)));
        long checksum = 0;
        for (int i = Integer.parseInt(args[0]); i > 0; i--) {
            String a = mutate(ancestor.toString(), random);
            String b = mutate(ancestor.toString(), random);
            checksum = checksum * 31 + editDistance(a, b) + align(a, b).hashCode();
        }
        System.out.println(checksum);
    }
}
