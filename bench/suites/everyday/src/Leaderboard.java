import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Random;

/** Ranks players with the library's sort, a merge sort of its own, and a balanced tree that knows each rank. */
public class Leaderboard {
    record Player(String name, String country, int score) implements Comparable<Player> {
        public int compareTo(Player other) {
            return score != other.score ? Integer.compare(other.score, score) : name.compareTo(other.name);
        }
    }

    static <T> List<T> mergeSort(List<T> items, Comparator<? super T> order) {
        if (items.size() < 2) return items;
        List<T> left = mergeSort(new ArrayList<>(items.subList(0, items.size() / 2)), order);
        List<T> right = mergeSort(new ArrayList<>(items.subList(items.size() / 2, items.size())), order);
        List<T> merged = new ArrayList<>(items.size());
        for (int i = 0, j = 0; merged.size() < items.size(); ) {
            boolean fromLeft = j == right.size() || i < left.size() && order.compare(left.get(i), right.get(j)) <= 0;
            merged.add(fromLeft ? left.get(i++) : right.get(j++));
        }
        return merged;
    }

    /** An immutable AVL tree; null is the empty one. */
    record Tree<T extends Comparable<T>>(Tree<T> left, T item, Tree<T> right, int height, int size) {
        Tree(Tree<T> left, T item, Tree<T> right) {
            this(left, item, right, 1 + Math.max(height(left), height(right)), 1 + size(left) + size(right));
        }

        static int height(Tree<?> tree) {
            return tree == null ? 0 : tree.height;
        }

        static int size(Tree<?> tree) {
            return tree == null ? 0 : tree.size;
        }

        static <T extends Comparable<T>> Tree<T> insert(Tree<T> tree, T item) {
            if (tree == null) return new Tree<>(null, item, null);
            if (item.compareTo(tree.item) < 0) return new Tree<>(insert(tree.left, item), tree.item, tree.right).balanced();
            return new Tree<>(tree.left, tree.item, insert(tree.right, item)).balanced();
        }

        int lean() {
            return height(left) - height(right);
        }

        Tree<T> balanced() {
            if (lean() > 1) return new Tree<>(left.lean() < 0 ? left.rotatedLeft() : left, item, right).rotatedRight();
            if (lean() < -1) return new Tree<>(left, item, right.lean() > 0 ? right.rotatedRight() : right).rotatedLeft();
            return this;
        }

        Tree<T> rotatedLeft() {
            return new Tree<>(new Tree<>(left, item, right.left), right.item, right.right);
        }

        Tree<T> rotatedRight() {
            return new Tree<>(left.left, left.item, new Tree<>(left.right, item, right));
        }

        T atRank(int rank) {
            if (rank == size(left)) return item;
            return rank < size(left) ? left.atRank(rank) : right.atRank(rank - size(left) - 1);
        }
    }

    public static void main(String[] args) {
        String[] countries = {"Brazil", "Canada", "Egypt", "France", "India", "Japan", "Kenya", "Norway"};
        Random random = new Random(16);
        long checksum = 0;
        for (int season = Integer.parseInt(args[0]); season > 0; season--) {
            List<Player> players = new ArrayList<>();
            Tree<Player> tree = null;
            for (int i = 0; i < 10_000; i++) {
                players.add(new Player("player" + i, countries[random.nextInt(countries.length)], random.nextInt(3000)));
                tree = Tree.insert(tree, players.getLast());
            }
            List<Player> ranking = mergeSort(players, Comparator.naturalOrder());
            players.sort(Comparator.comparing(Player::country).thenComparingInt(Player::score).thenComparing(Player::name));
            for (int i = 0; i < players.size(); i += 3) {
                checksum = checksum * 31 + tree.atRank(Collections.binarySearch(ranking, players.get(i))).score();
            }
        }
        System.out.println(checksum);
    }
}
