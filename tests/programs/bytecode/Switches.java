import support.Edges;
import support.Table;

/** Table and lookup switches at the ends of the int range, with holes and fall-through. */
public class Switches extends Table {
    enum Colour { RED, GREEN, BLUE }

    static final String[] WORDS = {"Aa", "BB", "", "other"};

    static int select(int operation, int key) {
        int sum = 0;
        switch (operation) {
            case 0:
                switch (key) {
                    case -2: sum += 1;
                    case -1: sum += 2; break;
                    case 1: sum += 4;
                    default: sum += 8;
                    case 3: sum += 16;
                }
                return sum;
            case 1:
                return switch (key) {
                    case Integer.MIN_VALUE -> 1;
                    case -129 -> 2;
                    case 64 -> 3;
                    case Integer.MAX_VALUE -> 4;
                    default -> 5;
                };
            case 2:
                return switch (key) {
                    case 0x7ffffffd -> 1;
                    case 0x7ffffffe -> 2;
                    case 0x7fffffff -> 3;
                    default -> 4;
                };
            case 3:
                return switch (key) {
                    case 0x80000000 -> 1;
                    case 0x80000001 -> 2;
                    case 0x80000002 -> 3;
                    default -> 4;
                };
            case 4:
                switch (key) {
                    default: return 9;
                }
            case 5:
                // "Aa" and "BB" have one hash code.
                return switch (WORDS[key & 3]) {
                    case "Aa" -> 1;
                    case "BB" -> 2;
                    case "" -> 3;
                    default -> 4;
                };
            case 6:
                return 100 + switch (Colour.values()[(key & 7) % 3]) {
                    case RED -> 1;
                    case GREEN -> 2;
                    case BLUE -> 3;
                };
            default:
                for (int state = key & 3; state != 4; sum = sum * 5 + state) {
                    switch (state) {
                        case 0: state = 2; continue;
                        case 1: state = 0; continue;
                        case 2: state = 3; break;
                        default: state = 4;
                    }
                    sum++;
                }
                return sum;
        }
    }

    protected long checksum(int operation) {
        long hash = 0;
        for (int key : Edges.INTS)
            for (int near = -3; near <= 3; near++) hash = Edges.mix(hash, select(operation, key + near));
        return hash;
    }

    public static void main(String[] args) {
        new Switches().print("fall-through sparse top bottom only-default strings enums in-a-loop");
    }
}
