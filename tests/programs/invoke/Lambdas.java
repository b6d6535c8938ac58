// gc-stress: 499
import java.io.*;
import java.lang.invoke.*;
import java.util.*;
import java.util.function.*;
import java.util.stream.*;
import support.Show;

/** The language's own uses of invokedynamic: lambdas, records, pattern switches and concatenation. */
public class Lambdas {
    static final int ROUNDS = 1500;

    sealed interface Term {}
    record Literal(int value) implements Term {}
    record Sum(Term left, Term right) implements Term {}
    enum Named implements Term { ZERO, ONE }

    static int evaluate(Term term) {
        return switch (term) {
            case null -> -1;
            case Literal(int value) when value < 0 -> 0;
            case Literal literal -> literal.value();
            case Sum(Term left, Term right) -> evaluate(left) + evaluate(right);
            case Named.ZERO -> 0;
            case Named.ONE -> 1;
        };
    }

    static Runnable constant() {
        return () -> {};
    }
    static DoubleSupplier capture(int a, long b, double c, String d) { return () -> a + b * c + d.length(); }

    public static void main(String[] args) throws Throwable {
        Show.hot("captures", ROUNDS, () -> capture(1, 2, 0.5, "four").getAsDouble());
        Show.value("one instance without captures", constant() == constant() && constant().getClass().isHidden());
        Function<Integer, int[]> array = int[] ::new;
        Function<String, StringBuilder> builder = StringBuilder::new;
        ToLongFunction<String> unbound = String::length;
        Supplier<String> bound = "bound" ::toUpperCase;
        Show.hot("references", ROUNDS,
                ()
                        -> new Object[] {array.apply(2), builder.andThen(StringBuilder::reverse).apply("ab"),
                                unbound.applyAsLong("abc"), bound.get()});
        Show.hot("streams", 100,
                ()
                        -> IntStream.range(0, 100)
                                .boxed()
                                .filter(n -> n % 7 > 2)
                                .collect(Collectors.groupingBy(
                                        n -> n % 3, TreeMap::new, Collectors.summingInt(n -> n))));

        Term term = new Sum(new Sum(new Literal(40), Named.ONE), new Sum(new Literal(-5), null));
        Show.hot("patterns", ROUNDS, () -> evaluate(term));
        Show.hot("record methods", ROUNDS,
                () -> term + " " + new Literal(3).equals(new Literal(3)) + " " + new Literal(3).hashCode());

        // These programs are compiled without indy concatenation, so its bootstrap method is called directly.
        MethodHandle concat = StringConcatFactory
                                      .makeConcatWithConstants(MethodHandles.lookup(), "concat",
                                              MethodType.methodType(String.class, int.class, char.class, double.class,
                                                      Object.class, long.class),
                                              "\1,\1,\1,\1,\1!")
                                      .dynamicInvoker();
        Show.hot("concatenation", ROUNDS,
                () -> (String) concat.invokeExact(-1, '日', 0.5, (Object) null, Long.MIN_VALUE));

        var bytes = new ByteArrayOutputStream();
        int offset = args.length + 5;
        try (var out = new ObjectOutputStream(bytes)) {
            out.writeObject((IntUnaryOperator & Serializable) n -> n + offset);
        }
        Show.value("serialized",
                ((IntUnaryOperator) new ObjectInputStream(new ByteArrayInputStream(bytes.toByteArray())).readObject())
                        .applyAsInt(1));
    }
}
