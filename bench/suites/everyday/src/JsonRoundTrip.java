import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;

/** Writes random documents as JSON, parses them by recursive descent, and compares the trees. */
public class JsonRoundTrip {
    sealed interface Json {}
    record Text(String value) implements Json {}
    record Num(long value) implements Json {}
    record Flag(boolean value) implements Json {}
    record Items(List<Json> values) implements Json {}
    record Fields(Map<String, Json> values) implements Json {}

    static final String[] WORDS = {"id", "name", "price", "tags", "owner", "say \"hi\"", "created", "address", "zip"};

    static Json generate(Random random, int depth) {
        return switch (depth == 0 ? random.nextInt(3) : 1 + random.nextInt(5)) {
            case 0 -> new Flag(random.nextBoolean());
            case 1 -> new Num(random.nextInt(2_000_000) - 1000);
            case 2 -> new Text(WORDS[random.nextInt(WORDS.length)] + random.nextInt(100));
            case 3 -> {
                List<Json> values = new ArrayList<>();
                for (int i = random.nextInt(8); i > 0; i--) values.add(generate(random, depth - 1));
                yield new Items(values);
            }
            default -> {
                Map<String, Json> values = new LinkedHashMap<>();
                for (int i = random.nextInt(8); i > 0; i--) values.put(WORDS[i], generate(random, depth - 1));
                yield new Fields(values);
            }
        };
    }

    static void write(Json json, StringBuilder out) {
        switch (json) {
            case Flag(boolean value) -> out.append(value);
            case Num(long value) -> out.append(value);
            case Text(String value) -> out.append('"').append(value.replace("\"", "\\\"")).append('"');
            case Items(List<Json> values) -> {
                out.append("[ ");
                for (Json value : values) {
                    write(value, out);
                    out.append(',');
                }
                out.setCharAt(out.length() - 1, ']');
            }
            case Fields(Map<String, Json> values) -> {
                out.append("{ ");
                for (var field : values.entrySet()) {
                    write(new Text(field.getKey()), out);
                    write(field.getValue(), out.append(": "));
                    out.append(',');
                }
                out.setCharAt(out.length() - 1, '}');
            }
        }
    }

    static final class Parser {
        private final String text;
        private int position;

        Parser(String text) {
            this.text = text;
        }

        private boolean take(String token) {
            while (Character.isWhitespace(text.charAt(position))) position++;
            if (!text.startsWith(token, position)) return false;
            position += token.length();
            return true;
        }

        Json value() {
            if (take("\"")) return new Text(restOfString());
            if (take("true")) return new Flag(true);
            if (take("false")) return new Flag(false);
            if (take("[")) {
                List<Json> values = new ArrayList<>();
                for (; !take("]"); take(",")) values.add(value());
                return new Items(values);
            }
            if (take("{")) {
                Map<String, Json> values = new LinkedHashMap<>();
                for (; !take("}"); take(",")) {
                    if (!(value() instanceof Text key) || !take(":")) throw new IllegalArgumentException("at " + position);
                    values.put(key.value(), value());
                }
                return new Fields(values);
            }
            int start = position++;
            while (position < text.length() && Character.isDigit(text.charAt(position))) position++;
            return new Num(Long.parseLong(text.substring(start, position)));
        }

        private String restOfString() {
            StringBuilder result = new StringBuilder();
            for (char c; (c = text.charAt(position++)) != '"'; ) {
                result.append(c == '\\' ? text.charAt(position++) : c);
            }
            return result.toString();
        }
    }

    public static void main(String[] args) {
        Random random = new Random(1);
        long checksum = 0;
        for (int i = Integer.parseInt(args[0]); i > 0; i--) {
            Json document = generate(random, 6);
            StringBuilder out = new StringBuilder();
            write(document, out);
            String text = out.toString();
            if (!new Parser(text).value().equals(document)) throw new AssertionError(text);
            checksum = checksum * 31 + text.hashCode();
        }
        System.out.println(checksum);
    }
}
