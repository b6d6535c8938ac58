import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BinaryOperator;

/** A tree-walking Lisp with closures and environments in maps, which solves the queens puzzle. */
public class Lisp {
    record Pair(Object head, Object tail) {}

    record Closure(List<?> parameters, Object body, Scope scope) {}

    record Scope(Map<Object, Object> names, Scope parent) {
        Object find(String name) {
            for (Scope scope = this; scope != null; scope = scope.parent) {
                Object value = scope.names.get(name);
                if (value != null) return value;
            }
            throw new IllegalStateException("unbound: " + name);
        }
    }

    static final String PROGRAM = """
        (begin
          (define safe (lambda (row distance placed)
            (if (= placed nil) true
              (if (= (car placed) row) false
                (if (= (car placed) (+ row distance)) false
                  (if (= (car placed) (- row distance)) false (safe row (+ distance 1) (cdr placed))))))))
          (define try (lambda (row left placed)
            (if (= left 0) 1
              (if (= row size) 0
                (+ (if (safe row 1 placed) (try 0 (- left 1) (cons row placed)) 0) (try (+ row 1) left placed))))))
          (try 0 size nil))
        """;

    static Object read(Deque<String> tokens) {
        String token = tokens.pop();
        if (!token.equals("(")) return Character.isDigit(token.charAt(0)) ? Integer.valueOf(token) : token;
        List<Object> list = new ArrayList<>();
        while (!tokens.peek().equals(")")) list.add(read(tokens));
        tokens.pop();
        return list;
    }

    @SuppressWarnings("unchecked")
    static Object eval(Object expression, Scope scope) {
        if (expression instanceof String name) return scope.find(name);
        if (!(expression instanceof List<?> list)) return expression;
        switch (list.getFirst() instanceof String keyword ? keyword : "") {
            case "if":
                return eval(list.get((Boolean) eval(list.get(1), scope) ? 2 : 3), scope);
            case "lambda":
                return new Closure((List<?>) list.get(1), list.get(2), scope);
            case "define":
                return scope.names().put(list.get(1), eval(list.get(2), scope));
            case "car":
                return ((Pair) eval(list.get(1), scope)).head();
            case "cdr":
                return ((Pair) eval(list.get(1), scope)).tail();
            case "begin":
                Object last = null;
                for (Object step : list.subList(1, list.size())) last = eval(step, scope);
                return last;
            default:
                Object function = eval(list.getFirst(), scope);
                if (function instanceof Closure closure) {
                    Map<Object, Object> names = new HashMap<>();
                    for (int i = 1; i < list.size(); i++) {
                        names.put(closure.parameters().get(i - 1), eval(list.get(i), scope));
                    }
                    return eval(closure.body(), new Scope(names, closure.scope()));
                }
                return ((BinaryOperator<Object>) function).apply(eval(list.get(1), scope), eval(list.get(2), scope));
        }
    }

    public static void main(String[] args) {
        Map<String, BinaryOperator<Object>> builtins = Map.of(
            "+", (a, b) -> (Integer) a + (Integer) b,
            "-", (a, b) -> (Integer) a - (Integer) b,
            "=", Object::equals,
            "cons", Pair::new);
        Map<Object, Object> globals = new HashMap<>(builtins);
        globals.putAll(Map.of("true", true, "false", false, "nil", "nil", "size", Integer.valueOf(args[0])));
        String[] tokens = PROGRAM.replace("(", " ( ").replace(")", " ) ").trim().split("\\s+");
        Object program = read(new ArrayDeque<>(List.of(tokens)));
        long solutions = 0;
        for (int i = Integer.parseInt(args[1]); i > 0; i--) solutions += (Integer) eval(program, new Scope(globals, null));
        System.out.println(solutions);
    }
}
