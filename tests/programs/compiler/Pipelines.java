import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.IntUnaryOperator;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/** Streams and other chains of lambdas, whose library code many callers share: first hot, then on awkward inputs. */
public class Pipelines {
    static final class Stage {
        final IntUnaryOperator step;
        Stage next;

        Stage(IntUnaryOperator step, Stage next) {
            this.step = step;
            this.next = next;
        }
    }

    static int walk(Stage first, int value, int most) {
        for (Stage stage = first; stage != null; stage = stage.next) {
            if (most-- == 0) break;
            value = stage.step.applyAsInt(value);
        }
        return value;
    }

    static int chain(int value, int most) {
        return walk(new Stage(x -> x + value, new Stage(x -> x * 3, new Stage(x -> 1000 / x, null))), value, most);
    }

    static int ring(int value, int most) {
        Stage last = new Stage(x -> x ^ 5, null);
        last.next = new Stage(x -> x * 7 + value, last);
        return walk(last, value, most);
    }

    static long evens(List<Integer> values) {
        return values.stream().filter(x -> x % 2 == 0).mapToLong(x -> x).sum();
    }

    static long quotients(List<Integer> values, int dividend) {
        return values.stream().map(x -> dividend / x).filter(x -> x > 2).count();
    }

    static List<String> names(List<Integer> values) {
        return values.stream().filter(x -> x > 25).map(x -> "n" + x).collect(Collectors.toList());
    }

    static int firstAbove(List<Integer> values, int least) {
        return values.stream().map(x -> x * x).filter(x -> x > least).findFirst().orElse(-1);
    }

    static int squares(int count) {
        return IntStream.range(0, count).map(x -> x * x).filter(x -> x % 3 == 1).sum();
    }

    static int halved(Integer value) {
        return Optional.ofNullable(value).filter(x -> x % 2 == 0).map(x -> x / 2).orElse(-1);
    }

    static int label(int number) {
        return ("a" + number + "abc" + number + "abcde" + number + "abcdefghijk" + number + "").hashCode();
    }

    static int sameTexts(int length) {
        String text = "abcdefghijklmnopqrstuvwxyz".substring(0, length);
        int result = text.equals(new String(text.toCharArray())) ? 1 : 0;
        for (int i = 0; i < length; i++) result += text.equals(text.replace(text.charAt(i), '!')) ? 100 : 2;
        return result;
    }

    public static void main(String[] args) {
        List<Integer> values = new ArrayList<>(IntStream.range(1, 30).boxed().toList());
        long sum = 0;
        for (int i = 1; i < 12_000; i++) {
            sum = sum * 31 + evens(values) + quotients(values, i) + names(values).hashCode() + firstAbove(values, i % 900);
            sum += squares(i % 40) + chain(i, i % 5) + ring(i, i % 20) + sameTexts(i % 20);
            sum += halved(i % 7 == 0 ? null : i) + label(i);
        }
        System.out.println(sum + " " + evens(List.of(2, 3, 4)) + " " + evens(new ArrayList<>()) + " " + ring(3, 100));
        values.add(0);
        try {
            quotients(values, 5);
        } catch (ArithmeticException e) {
            for (StackTraceElement frame : e.getStackTrace()) System.out.println(frame.getClassName() + "." + frame.getMethodName());
        }
        try {
            chain(0, 3);
        } catch (ArithmeticException e) {
            System.out.println(e.getStackTrace()[1].getMethodName());
        }
    }
}
