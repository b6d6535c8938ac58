/** Tail recursion that becomes a loop still has all its frames when it throws, and still overflows the stack. */
public class TailCalls {
    static long digest(int[] values, int remaining, long sum) {
        return remaining == 0 ? sum / values[0] : digest(values, remaining - 1, sum * 31 + values[remaining & 3]);
    }

    static int countDown(int remaining, int steps) {
        return remaining == 0 ? steps : countDown(remaining - 2, steps + 1);
    }

    static long weigh(int[] values, int remaining) {
        return remaining == 0 ? 7 / values[0] : remaining * 3L + weigh(values, remaining - 1) + values[remaining & 3];
    }

    static int factorial(int n) {
        return n <= 1 ? 1 : n * factorial(n - 1);
    }

    static int highest(int n) {
        return n == 0 ? -99 : Math.max(highest(n - 1), -(n * 37 % 90));
    }

    static int alternating(int n) {
        return n == 0 ? 1 : n - alternating(n - 1);
    }

    public static void main(String[] args) {
        int[] values = {1, 2, 3, 4};
        long total = 0;
        for (int round = 0; round < 300_000; round++) {
            total += digest(values, round % 100, round) + countDown(round % 100 * 2, 0);
            total += weigh(values, round % 50) + factorial(round % 30) + highest(round % 20) + alternating(round % 20);
        }
        System.out.println(total);
        try {
            digest(new int[4], 70, 1);
        } catch (ArithmeticException e) {
            System.out.println(e.getStackTrace().length);
        }
        try {
            weigh(new int[4], 40);
        } catch (ArithmeticException e) {
            System.out.println(e.getStackTrace().length);
        }
        try {
            System.out.println(countDown(1, 0));
        } catch (StackOverflowError e) {
            System.out.println("overflow");
        }
    }
}
