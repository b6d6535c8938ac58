package fuzz;

import com.sun.source.util.JavacTask;
import java.io.IOException;
import java.io.Writer;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.List;
import javax.tools.*;

/** The compiler, in this process, where it stays warm. Classes go beside their sources. */
final class Javac {
    private static final JavaCompiler COMPILER = ToolProvider.getSystemJavaCompiler();
    private static final StandardJavaFileManager FILES =
            COMPILER.getStandardFileManager(null, null, StandardCharsets.UTF_8);

    private Javac() {}

    static JavacTask task(List<Path> sources, Writer messages) throws IOException {
        FILES.setLocationFromPaths(StandardLocation.CLASS_OUTPUT, List.of(sources.getFirst().getParent()));
        List<String> options = List.of("-nowarn", "-Xlint:none", "-proc:none", "-XDstringConcat=inline");
        var units = FILES.getJavaFileObjectsFromPaths(sources);
        return (JavacTask) COMPILER.getTask(messages, FILES, null, options, null, units);
    }
}
