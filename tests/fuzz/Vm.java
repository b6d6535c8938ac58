package fuzz;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.*;
import java.time.Duration;
import java.util.*;
import java.util.stream.Stream;

/** One way to run programs. A result is the line that `Runner` prints, or starts with `FAILURE`. */
record Vm(String name, List<String> command) {
    static final String FAILURE = "failure: ";
    static final String REFUSAL = "the checker refuses";

    /** The first is the reference. */
    static List<Vm> all(Path craton) {
        Path java = Path.of(System.getProperty("java.home"), "bin", "java");
        return List.of(
                craton(craton, "interpreter", "-Xint"),
                new Vm("hotspot", List.of(java.toString(), "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC")),
                craton(craton, "baseline", "-Xcomp", "-XX:TieredStopAtLevel=1"),
                craton(craton, "tiered"),
                craton(craton, "eager", "-Xcomp", "--verify-ir"),
                craton(craton, "avx2", "-Xcomp", "-XX:UseAVX=2"),
                craton(craton, "sse", "-Xcomp", "-XX:UseAVX=0"),
                craton(craton, "gc-stress", "-Xcomp", "--gc-stress=2003"));
    }

    private static Vm craton(Path craton, String name, String... options) {
        var common = Stream.of(craton.toString(), "run", "--no-cache", "--log=jit,loops,deopt");
        return new Vm(name, Stream.concat(common, Stream.of(options)).toList());
    }

    /** The results, and the lines of standard error. */
    record Outcome(List<String> results, List<String> log) {}

    /** Runs all in one process. If that fails as a whole, its halves show which program is at fault. */
    Outcome run(List<Path> sources, Duration limit) throws IOException, InterruptedException {
        Outcome whole = runTogether(sources, limit);
        if (!whole.results.getFirst().startsWith(FAILURE) || sources.size() == 1) return whole;
        int middle = sources.size() / 2;
        List<String> results = new ArrayList<>(run(sources.subList(0, middle), limit).results);
        results.addAll(run(sources.subList(middle, sources.size()), limit).results);
        if (results.stream().noneMatch(result -> result.startsWith(FAILURE))) {
            results.set(0, whole.results.getFirst() + " (only together with the next " + (sources.size() - 1) + ")");
        }
        return new Outcome(results, whole.log);
    }

    private Outcome runTogether(List<Path> sources, Duration limit) throws IOException, InterruptedException {
        List<String> words = new ArrayList<>(command);
        words.addAll(List.of("-cp", System.getProperty("java.class.path"), Runner.class.getName()));
        sources.forEach(source -> words.add(source.toString()));
        Path out = sources.getFirst().resolveSibling("out"), err = out.resolveSibling("err");
        Process process = new ProcessBuilder(words).redirectOutput(out.toFile()).redirectError(err.toFile()).start();
        boolean hasEnded = process.waitFor(limit);
        int status = process.destroyForcibly().waitFor();
        List<String> results = lines(out), log = lines(err);
        // A compiler that crashes or fails its verifier changes no result, but warns.
        boolean hasWarned = log.stream().anyMatch(line -> line.startsWith("craton: warning"));
        if (status == 0 && !hasWarned && results.size() == sources.size()) return new Outcome(results, log);
        String complaint = log.stream().filter(line -> !line.isBlank() && !line.startsWith("[")).findFirst().orElse("");
        String failure = FAILURE + (hasEnded ? "status " + status + ", " + complaint : "no end");
        return new Outcome(Collections.nCopies(sources.size(), failure), log);
    }

    private static List<String> lines(Path file) throws IOException {
        return new String(Files.readAllBytes(file), StandardCharsets.UTF_8).lines().toList();
    }
}
