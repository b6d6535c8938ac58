// gc-stress: 20011
import static java.lang.classfile.TypeKind.*;
import static java.lang.constant.ConstantDescs.*;

import java.lang.classfile.*;
import java.lang.classfile.instruction.SwitchCase;
import java.lang.constant.*;
import java.lang.invoke.MethodHandles;
import java.util.*;
import java.util.function.LongUnaryOperator;

/**
 * Runs seeded random methods that keep deep operand stacks across stores, calls, branches and shuffles, as javac's
 * output seldom does. The arguments, if any, are the first seed and the number of classes.
 */
public class RandomBytecode {
    static final TypeKind[] KINDS = {INT, LONG, FLOAT, DOUBLE, REFERENCE};
    static final TypeKind[] ELEMENTS = {INT, LONG, FLOAT, DOUBLE, REFERENCE, BYTE, BOOLEAN, CHAR, SHORT};
    static final ClassDesc STATE = ClassDesc.of("RandomBytecode$State");
    static final int LOCALS_PER_KIND = 3;

    public static class State {
        public int i; public long j; public float f; public double d; public Object l;
        public byte b; public boolean z; public char c; public short s;
        public static volatile int si; public static long sj; public static float sf; public static double sd;
        public static Object sl; public static byte sb; public static boolean sz; public static char sc;
        public static short ss;
        public int[] ai = new int[8]; public long[] aj = new long[8]; public float[] af = new float[8];
        public double[] ad = new double[8]; public Object[] al = new CharSequence[8]; public byte[] ab = new byte[8];
        public boolean[] az = new boolean[8]; public char[] ac = new char[8]; public short[] as = new short[8];

        public final int getI() { return i; }
        public final void setJ(long value) { j = value; }
        public static long mix(long sum, long value) { return Long.rotateLeft(sum, 7) * 31 + value; }
        public static long mix(long sum, int value) { return mix(sum, (long) value); }
        public static long mix(long sum, float value) { return mix(sum, Float.floatToIntBits(value)); }
        public static long mix(long sum, double value) { return mix(sum, Double.doubleToLongBits(value)); }
        public static long mix(long sum, Object value) { return mix(sum, value == null ? 0 : value.getClass().getName().length()); }
    }

    final Random random;
    final ClassDesc self;
    final List<MethodTypeDesc> callees = new ArrayList<>();
    CodeBuilder code;
    int state, firstLocal;

    RandomBytecode(int seed) {
        random = new Random(seed);
        self = ClassDesc.of("Random" + seed);
    }

    <T> T pick(T[] choices) { return choices[random.nextInt(choices.length)]; }
    static ClassDesc type(TypeKind kind) { return kind.upperBound(); }
    static String letter(TypeKind kind) { return type(kind).descriptorString().substring(0, 1).toLowerCase(); }
    int slot(TypeKind kind, int index) { return firstLocal + 2 * (List.of(KINDS).indexOf(kind) * LOCALS_PER_KIND + index); }
    int local(TypeKind kind) { return slot(kind, random.nextInt(LOCALS_PER_KIND)); }
    Opcode opcode(TypeKind kind, String... names) { return Opcode.valueOf(kind.name().charAt(0) + pick(names)); }
    TypeKind storedAs(TypeKind kind) { return kind == INT ? pick(new TypeKind[] {INT, BYTE, BOOLEAN, CHAR, SHORT}) : kind; }

    void constant(TypeKind kind) {
        long bits = pick(new Long[] {0L, 1L, -1L, 2L, 33L, 200L, 70000L, (long) Integer.MIN_VALUE, Long.MIN_VALUE, random.nextLong()});
        double real = pick(new Double[] {0.0, -0.0, 1.0, Double.NaN, 1e30, -1e300, random.nextGaussian() * 99});
        switch (kind) {
            case INT -> code.loadConstant((int) bits);
            case LONG -> code.loadConstant(bits);
            case FLOAT -> code.loadConstant((float) real);
            case DOUBLE -> code.loadConstant(real);
            default -> code.loadConstant(pick(new ConstantDesc[] {null, "a", "b", CD_String}));
        }
    }

    void duplicate(TypeKind kind, int slotsBelow) {
        code.with(java.lang.classfile.instruction.StackInstruction.of(
                Opcode.valueOf((kind.slotSize() == 2 ? "DUP2" : "DUP") + (slotsBelow > 0 ? "_X" + slotsBelow : ""))));
    }

    void operator(Opcode opcode) { code.with(java.lang.classfile.instruction.OperatorInstruction.of(opcode)); }

    void element(TypeKind stored, int depth) {
        code.aload(state).getfield(STATE, "a" + letter(stored), type(stored).arrayType());
        value(INT, depth);
        code.loadConstant(random.nextInt(20) == 0 ? 15 : 7).iand();
    }

    void value(TypeKind kind, int depth) {
        TypeKind stored = storedAs(kind);
        int below = depth - 1;
        switch (depth <= 0 ? random.nextInt(4) : random.nextInt(24)) {
            case 0 -> constant(kind);
            case 1, 2 -> code.loadLocal(kind, local(kind));
            case 3 -> code.aload(state).getfield(STATE, letter(stored), type(stored));
            case 4 -> code.getstatic(STATE, "s" + letter(stored), type(stored));
            case 5 -> { element(stored, below); code.arrayLoad(stored); }
            case 6 -> { value(kind, below); duplicate(kind, 0); code.storeLocal(kind, local(kind)); }
            case 7 -> { code.aload(state); value(kind, below); duplicate(kind, 1); code.putfield(STATE, letter(stored), type(stored)); }
            case 8 -> { value(kind, below); duplicate(kind, 0); code.putstatic(STATE, "s" + letter(stored), type(stored)); }
            case 9 -> { element(stored, below); value(kind, below); duplicate(kind, 2); code.arrayStore(stored); }
            case 10 -> { value(kind, below); code.iinc(local(INT), pick(new Integer[] {1, -3, 1000})); }
            case 11, 12 -> {
                Label other = code.newLabel(), end = code.newLabel();
                branch(other, below);
                value(kind, below);
                code.goto_(end).labelBinding(other);
                value(kind, below);
                code.labelBinding(end);
            }
            case 13 -> call(kind, below);
            case 14 -> {
                TypeKind dropped = pick(KINDS);
                value(dropped, below);
                value(kind, below);
                if (kind.slotSize() + dropped.slotSize() == 2) code.swap();
                else { duplicate(kind, dropped.slotSize()); pop(kind); }
                pop(dropped);
            }
            default -> { if (kind == REFERENCE) reference(below); else arithmetic(kind, below); }
        }
    }

    void pop(TypeKind kind) { if (kind.slotSize() == 2) code.pop2(); else code.pop(); }

    void reference(int depth) {
        switch (random.nextInt(6)) {
            case 0 -> code.new_(ClassDesc.of("java.lang.StringBuilder")).dup().invokespecial(ClassDesc.of("java.lang.StringBuilder"), INIT_NAME, MTD_void);
            case 1 -> { value(INT, depth); code.iconst_3().iand().newarray(INT); }
            case 2 -> { value(REFERENCE, depth); code.checkcast(pick(new ClassDesc[] {CD_Object, CD_String, ClassDesc.of("java.io.Serializable")})); }
            case 3 -> { value(REFERENCE, depth); code.invokevirtual(CD_Object, "getClass", MethodTypeDesc.of(CD_Class)); }
            default -> value(REFERENCE, depth);
        }
    }

    void arithmetic(TypeKind kind, int depth) {
        boolean integral = kind == INT || kind == LONG;
        switch (random.nextInt(10)) {
            case 0 -> { TypeKind from = KINDS[random.nextInt(4)]; value(from, depth); code.conversion(from, storedAs(kind) == BOOLEAN ? kind : kind == INT ? pick(new TypeKind[] {INT, BYTE, CHAR, SHORT}) : kind); }
            case 1 -> { value(kind, depth); operator(opcode(kind, "NEG")); }
            case 2 -> { value(kind, depth); duplicate(kind, 0); operator(opcode(kind, "MUL", "SUB", "ADD")); }
            case 3 -> {
                value(kind, depth);
                value(integral ? INT : kind, depth);
                operator(integral ? opcode(kind, "SHL", "SHR", "USHR") : opcode(kind, "REM"));
            }
            case 4 -> { comparison(depth); code.conversion(INT, kind); }
            case 5 -> {
                // More operands than there are registers.
                int count = random.nextInt(20);
                for (int i = 0; i <= count; i++) { value(kind, 0); operator(opcode(kind, "NEG")); }
                value(kind, depth);
                for (int i = 0; i <= count; i++) operator(opcode(kind, "SUB", "ADD"));
            }
            default -> {
                value(kind, depth);
                value(kind, depth);
                operator(integral ? opcode(kind, "ADD", "SUB", "MUL", "XOR", "ADD", "SUB", "AND", "OR", "XOR", "DIV", "REM") : opcode(kind, "ADD", "SUB", "MUL", "DIV"));
            }
        }
    }

    void comparison(int depth) {
        TypeKind kind = pick(KINDS);
        if (kind == INT) { code.aload(state).invokevirtual(STATE, "getI", MethodTypeDesc.of(CD_int)); return; }
        value(kind, depth);
        if (kind == REFERENCE) { code.instanceOf(pick(new ClassDesc[] {CD_String, ClassDesc.of("java.lang.CharSequence"), CD_int.arrayType()})); return; }
        value(kind, depth);
        operator(kind == LONG ? Opcode.LCMP : opcode(kind, "CMPL", "CMPG"));
    }

    void branch(Label target, int depth) {
        String condition = pick(new String[] {"EQ", "NE", "LT", "GE", "GT", "LE"});
        String name = switch (random.nextInt(5)) {
            case 0 -> { value(INT, depth); value(INT, depth); yield "IF_ICMP" + condition; }
            case 1 -> { value(REFERENCE, depth); value(REFERENCE, depth); yield pick(new String[] {"IF_ACMPEQ", "IF_ACMPNE"}); }
            case 2 -> { value(REFERENCE, depth); yield pick(new String[] {"IFNULL", "IFNONNULL"}); }
            default -> { comparison(depth); yield "IF" + condition; }
        };
        code.branch(Opcode.valueOf(name), target);
    }

    void call(TypeKind kind, int depth) {
        var fitting = callees.stream().filter(callee -> TypeKind.from(callee.returnType()).asLoadable() == kind).toList();
        if (fitting.isEmpty()) { value(kind, depth); return; }
        MethodTypeDesc callee = fitting.get(random.nextInt(fitting.size()));
        code.aload(state);
        callee.parameterList().stream().skip(1).forEach(parameter -> value(TypeKind.from(parameter), Math.min(depth, 1)));
        code.invokestatic(self, "m" + callees.indexOf(callee), callee);
    }

    void mix(TypeKind kind, Runnable value) {
        int sum = slot(LONG, 0);
        code.lload(sum);
        value.run();
        code.invokestatic(STATE, "mix", MethodTypeDesc.of(CD_long, CD_long, type(kind))).lstore(sum);
    }

    void statement(int depth) {
        TypeKind kind = pick(KINDS);
        Label start = code.newLabel(), middle = code.newLabel(), end = code.newLabel();
        switch (depth <= 0 ? random.nextInt(4) : random.nextInt(8)) {
            case 0 -> { value(kind, 3); code.storeLocal(kind, local(kind)); }
            case 1 -> { code.aload(state); value(LONG, 3); code.invokevirtual(STATE, "setJ", MethodTypeDesc.of(CD_void, CD_long)); }
            case 2, 3 -> mix(kind, () -> value(kind, 4));
            case 4 -> { branch(end, 2); statement(depth - 1); }
            case 5 -> {
                // The test comes last, so only a back edge reaches the body.
                int counter = firstLocal + 2 * KINDS.length * LOCALS_PER_KIND + depth;
                code.iconst_3().istore(counter).goto_(middle).labelBinding(start);
                statement(depth - 1);
                code.labelBinding(middle).iinc(counter, -1).iload(counter).ifgt(start);
            }
            case 6 -> {
                int step = 1 + random.nextInt(2), count = 1 + random.nextInt(7);
                List<SwitchCase> cases = new ArrayList<>();
                for (int i = 0; i < count; i++) cases.add(SwitchCase.of(step * i - 3, code.newLabel()));
                value(INT, 2);
                code.bipush(7).irem();
                if (step == 1) code.tableswitch(end, cases); else code.lookupswitch(end, cases);
                for (SwitchCase each : cases) { code.labelBinding(each.target()); statement(0); }
            }
            default -> guarded(() -> statement(depth - 1));
        }
        code.labelBinding(end);
    }

    void guarded(Runnable body) {
        Label start = code.newBoundLabel(), handler = code.newLabel(), end = code.newLabel();
        body.run();
        code.goto_(end).labelBinding(handler).exceptionCatch(start, handler, handler, ClassDesc.of("java.lang.RuntimeException"));
        code.astore(slot(REFERENCE, 0));
        mix(REFERENCE, () -> code.aload(slot(REFERENCE, 0)));
        code.labelBinding(end);
    }

    void body(CodeBuilder builder, MethodTypeDesc signature, int statements) {
        code = builder;
        firstLocal = random.nextInt(4) == 0 ? 300 : 30;
        for (TypeKind kind : KINDS) for (int i = 0; i < LOCALS_PER_KIND; i++) { constant(kind); code.storeLocal(kind, slot(kind, i)); }
        for (int i = 1; i < signature.parameterCount(); i++) {
            TypeKind kind = TypeKind.from(signature.parameterType(i));
            int parameter = code.parameterSlot(i);
            mix(kind, () -> code.loadLocal(kind, parameter));
            code.loadLocal(kind, parameter).storeLocal(kind, slot(kind, 1 + i % 2));
        }
        for (int i = 0; i < statements; i++) guarded(() -> statement(statements / 4));
        TypeKind result = TypeKind.from(signature.returnType()).asLoadable();
        if (result == REFERENCE) value(result, 1); else code.lload(slot(LONG, 0)).conversion(LONG, result);
        code.return_(result);
    }

    byte[] generate() {
        MethodTypeDesc top = MethodTypeDesc.of(CD_long, STATE, CD_long, CD_int, CD_double);
        return ClassFile.of().build(self, type -> {
            type.withInterfaceSymbols(ClassDesc.of("java.util.function.LongUnaryOperator"));
            List<MethodTypeDesc> signatures = new ArrayList<>();
            for (int index = 0; index < 6; index++) {
                List<ClassDesc> parameters = new ArrayList<>(List.of(STATE));
                // The lengths differ, so a signature names its method.
                for (int i = 2 * index + random.nextInt(2); i > 0; i--) parameters.add(type(pick(KINDS)));
                MethodTypeDesc signature = MethodTypeDesc.of(type(pick(ELEMENTS)), parameters);
                int flags = ClassFile.ACC_STATIC | (random.nextInt(4) == 0 ? ClassFile.ACC_SYNCHRONIZED : 0);
                type.withMethodBody("m" + index, signature, flags, builder -> body(builder, signature, 2));
                signatures.add(signature);
            }
            callees.addAll(signatures);
            type.withMethodBody("top", top, ClassFile.ACC_STATIC, builder -> body(builder, top, 10));
            type.withMethodBody(INIT_NAME, MTD_void, ClassFile.ACC_PUBLIC, code -> code.aload(0).invokespecial(CD_Object, INIT_NAME, MTD_void).return_());
            type.withMethodBody("applyAsLong", MethodTypeDesc.of(CD_long, CD_long), ClassFile.ACC_PUBLIC, code -> code
                    .new_(STATE).dup().invokespecial(STATE, INIT_NAME, MTD_void)
                    .lload(1).lload(1).l2i().lload(1).l2d().invokestatic(self, "top", top).lreturn());
        });
    }

    public static void main(String[] arguments) throws Exception {
        int first = arguments.length > 0 ? Integer.parseInt(arguments[0]) : 0;
        int count = arguments.length > 1 ? Integer.parseInt(arguments[1]) : 12;
        for (int seed = first; seed < first + count; seed++) {
            Class<?> generated = MethodHandles.lookup().defineClass(new RandomBytecode(seed).generate());
            var function = (LongUnaryOperator) generated.getConstructor().newInstance();
            long sum = 0;
            for (int round = 0; round < 1500; round++) sum = State.mix(sum, function.applyAsLong(round % 3 == 0 ? round : sum));
            System.out.println(seed + ": " + sum);
        }
    }
}
