package fuzz;

import java.lang.invoke.*;
import java.net.*;
import java.nio.file.Path;
import java.util.*;
import java.util.concurrent.locks.LockSupport;

/** The main class in the VM under test. Runs the programs whose sources it is given, and prints a line for each. */
public final class Runner {
    private static final int CALLS_IN_PHASE = 30;

    /** Retires running code, which then deoptimizes wherever it happens to be. No result depends on when. */
    private static void disturb() {
        MethodHandle[] targets = {MethodHandles.constant(int.class, 1), MethodHandles.constant(int.class, 2)};
        for (int turn = 0;; turn++) {
            LockSupport.parkNanos(2_000_000);
            if (Program.running instanceof Program program) program.site.setTarget(targets[turn & 1]);
        }
    }

    static String className(Path source) { return source.getFileName().toString().replace(".java", ""); }

    public static void main(String[] sources) throws Exception {
        List<Program> programs = new ArrayList<>();
        for (String name : sources) {
            Path source = Path.of(name);
            var loader = new URLClassLoader(new URL[] {source.getParent().toUri().toURL()});
            programs.add((Program) loader.loadClass(className(source)).getConstructor().newInstance());
        }
        Thread.ofPlatform().daemon().start(Runner::disturb);
        // The programs take turns, so that the compiler has time for each between its phases.
        for (int phase = 0; phase < Program.PHASES; phase++) {
            for (Program program : programs) program.runPhase(phase, CALLS_IN_PHASE);
        }
        for (Program program : programs) {
            System.out.println(Long.toHexString(program.digest) + ", " + program.thrown + " thrown");
        }
    }
}
