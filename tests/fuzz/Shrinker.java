package fuzz;

import com.sun.source.tree.*;
import com.sun.source.util.*;
import java.io.IOException;
import java.io.Writer;
import java.nio.file.*;
import java.time.Instant;
import java.util.*;

/** Cuts a program down while it keeps failing: drops statements, and replaces a part with one of its own parts. */
final class Shrinker {
    /** In front of a statement without which a loop would not end. */
    static final String KEEP = "/* keep */";
    /** Candidates share a run of the VM, whose start costs more than they do. */
    private static final int BATCH = 16;

    interface Judge {
        /** The index of the first of these compiled programs that fails, or -1. */
        int firstFailing(List<Path> sources) throws IOException, InterruptedException;
    }

    private record Edit(int start, int end, String replacement) {
        int saving() { return end - start - replacement.length(); }
        String applyTo(String text) { return text.substring(0, start) + replacement + text.substring(end); }
    }

    private Shrinker() {}

    /** Rewrites the file after each step. Candidates go below `scratch`. */
    static void shrink(Path source, Path scratch, Judge judge, Instant deadline)
            throws IOException, InterruptedException {
        List<Edit> edits = edits(source);
        // An edit that has not helped is tried again only after all the others.
        for (int next = 0, fruitless = 0; fruitless < edits.size() && Instant.now().isBefore(deadline);) {
            String text = Files.readString(source);
            List<Path> candidates = new ArrayList<>();
            List<Integer> indices = new ArrayList<>();
            for (; candidates.size() < BATCH && fruitless < edits.size(); fruitless++, next++) {
                next %= edits.size();
                Path file = Files.createTempDirectory(scratch, "candidate").resolve(source.getFileName());
                Files.writeString(file, edits.get(next).applyTo(text));
                if (!Javac.task(List.of(file), Writer.nullWriter()).call()) continue;
                candidates.add(file);
                indices.add(next);
            }
            int failing = candidates.isEmpty() ? -1 : judge.firstFailing(candidates);
            if (failing < 0) continue;
            Files.copy(candidates.get(failing), source, StandardCopyOption.REPLACE_EXISTING);
            edits = edits(source);
            next = indices.get(failing);
            fruitless = 0;
        }
    }

    /** Those that save most come first. */
    private static List<Edit> edits(Path source) throws IOException {
        JavacTask task = Javac.task(List.of(source), Writer.nullWriter());
        var finder = new Finder(Files.readString(source), task.parse().iterator().next(), Trees.instance(task));
        finder.scan(finder.unit, null);
        return finder.edits.stream().filter(edit -> edit.saving() > 0)
                .sorted(Comparator.comparingInt(Edit::saving).reversed()).toList();
    }

    /** Looks only at the generated methods, and leaves the headers of loops alone, so that loops still end. */
    private static final class Finder extends TreeScanner<Void, Void> {
        final String text;
        final CompilationUnitTree unit;
        final SourcePositions positions;
        final List<Edit> edits = new ArrayList<>();

        Finder(String text, CompilationUnitTree unit, Trees trees) {
            this.text = text;
            this.unit = unit;
            this.positions = trees.getSourcePositions();
        }

        int start(Tree tree) { return (int) positions.getStartPosition(unit, tree); }
        int end(Tree tree) { return (int) positions.getEndPosition(unit, tree); }

        void replace(Tree whole, Tree... parts) {
            for (Tree part : parts) {
                if (part != null) edits.add(new Edit(start(whole), end(whole), text.substring(start(part), end(part))));
            }
        }

        @Override
        public Void visitClass(ClassTree tree, Void nothing) {
            for (Tree member : tree.getMembers()) {
                if (member instanceof MethodTree method && method.getName().toString().matches("m\\d")) {
                    scan(method.getBody(), null);
                }
            }
            return null;
        }

        @Override
        public Void visitBlock(BlockTree tree, Void nothing) {
            for (Tree statement : tree.getStatements()) {
                if (text.startsWith(KEEP, start(statement) - KEEP.length())) continue;
                edits.add(new Edit(start(statement), end(statement), ""));
                scan(statement, null);
            }
            return null;
        }

        @Override
        public Void scan(Tree tree, Void nothing) {
            Tree body = switch (tree) {
                case ForLoopTree loop -> loop.getStatement();
                case DoWhileLoopTree loop -> loop.getStatement();
                case null, default -> null;
            };
            if (body != null) {
                replace(tree, body);
                return scan(body, null);
            }
            switch (tree) {
                case WhileLoopTree _ -> { return null; }
                case IfTree it -> replace(it, it.getThenStatement(), it.getElseStatement());
                case TryTree it -> replace(it, it.getBlock());
                case SynchronizedTree it -> replace(it, it.getBlock());
                case BinaryTree it -> replace(it, it.getLeftOperand(), it.getRightOperand());
                case ConditionalExpressionTree it -> replace(it, it.getTrueExpression(), it.getFalseExpression());
                case MethodInvocationTree it -> replace(it, it.getArguments().toArray(Tree[]::new));
                case TypeCastTree it -> edits.add(new Edit(start(it.getExpression()), end(it), "1"));
                case null, default -> {}
            }
            return super.scan(tree, null);
        }
    }
}
