import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Assembles a program for a small stack machine, and interprets it to count Collatz steps. */
public class StackMachine {
    enum Op { PUSH, LOAD, STORE, ADD, SUB, MUL, DIV, MOD, JUMP, JZ, HALT }

    record Instruction(Op op, int operand) {}

    /** Variable 0 is the start, 1 the current number and 2 the count of steps. */
    static final String SOURCE = """
        outer: LOAD 0; JZ done; LOAD 0; STORE 1
        inner: LOAD 1; PUSH 1; SUB; JZ next
               LOAD 2; PUSH 1; ADD; STORE 2
               LOAD 1; PUSH 2; MOD; JZ even
               LOAD 1; PUSH 3; MUL; PUSH 1; ADD; STORE 1; JUMP inner
        even:  LOAD 1; PUSH 2; DIV; STORE 1; JUMP inner
        next:  LOAD 0; PUSH 1; SUB; STORE 0; JUMP outer
        done:  LOAD 2; HALT
        """;

    static List<Instruction> assemble(String source) {
        Map<String, Integer> labels = new HashMap<>();
        List<String[]> statements = new ArrayList<>();
        for (String statement : source.split("[;\n]")) {
            int colon = statement.indexOf(':');
            if (colon >= 0) labels.put(statement.substring(0, colon).trim(), statements.size());
            statements.add(statement.substring(colon + 1).trim().split(" "));
        }
        List<Instruction> program = new ArrayList<>();
        for (String[] words : statements) {
            int operand = words.length == 1 ? 0 : labels.computeIfAbsent(words[1], Integer::parseInt);
            program.add(new Instruction(Op.valueOf(words[0]), operand));
        }
        return program;
    }

    private final long[] stack = new long[64];
    private final long[] variables = new long[8];
    private int depth;

    private void push(long value) {
        stack[depth++] = value;
    }

    private long pop() {
        return stack[--depth];
    }

    long run(List<Instruction> program, long input) {
        variables[0] = input;
        int counter = 0;
        while (true) {
            Instruction instruction = program.get(counter++);
            switch (instruction.op()) {
                case PUSH -> push(instruction.operand());
                case LOAD -> push(variables[instruction.operand()]);
                case STORE -> variables[instruction.operand()] = pop();
                case ADD -> push(pop() + pop());
                case SUB -> push(-pop() + pop());
                case MUL -> push(pop() * pop());
                case DIV -> {
                    long divisor = pop();
                    push(pop() / divisor);
                }
                case MOD -> {
                    long divisor = pop();
                    push(pop() % divisor);
                }
                case JUMP -> counter = instruction.operand();
                case JZ -> {
                    if (pop() == 0) counter = instruction.operand();
                }
                case HALT -> {
                    return pop();
                }
            }
        }
    }

    public static void main(String[] args) {
        System.out.println(new StackMachine().run(assemble(SOURCE), Long.parseLong(args[0])));
    }
}
