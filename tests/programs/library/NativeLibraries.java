// gc-stress: 199
import java.io.*;
import java.net.*;
import java.nio.ByteBuffer;
import java.nio.channels.*;
import java.nio.file.*;
import java.util.zip.*;
import support.Show;

/** The JDK's own native libraries, which reach the VM through JNI: libjava, libnio, libzip and libnet. */
public class NativeLibraries {
    public static void main(String[] args) throws Exception {
        byte[] text = "naïve 日本 😀\n".repeat(2000).getBytes();
        Path file = Files.createDirectories(Path.of("données")).resolve("text");
        try (var out = new FileOutputStream(file.toFile())) {
            out.write(text);
        }
        Show.value(
                "files", Files.size(file) + " " + Files.readAllLines(file).get(1999) + " " + new File(".").list()[0]);
        Show.result("missing stream", () -> new FileInputStream("absent"));
        Show.result("missing path", () -> Files.size(Path.of("absent")));
        try (var channel = FileChannel.open(file)) {
            ByteBuffer direct = ByteBuffer.allocateDirect(16);
            channel.read(direct, 1);
            Show.value(
                    "buffers", direct.getLong(0) + " " + channel.map(FileChannel.MapMode.READ_ONLY, 0, 64).getLong(1));
        }

        var packed = new ByteArrayOutputStream();
        try (var out = new GZIPOutputStream(packed)) {
            out.write(text);
        }
        var checked = new CheckedInputStream(
                new GZIPInputStream(new ByteArrayInputStream(packed.toByteArray())), new CRC32());
        Show.value("zip", checked.readAllBytes().length + " " + checked.getChecksum().getValue());

        InetAddress loopback = InetAddress.getLoopbackAddress();
        try (var server = new ServerSocket(0, 1, loopback); var client = new Socket(loopback, server.getLocalPort());
                var peer = server.accept()) {
            client.getOutputStream().write(text, 0, 6);
            Show.value("socket", new String(peer.getInputStream().readNBytes(6)));
        }

        Process child = new ProcessBuilder("sh", "-c", "echo child; exit 4").start();
        Show.value("process", child.inputReader().readLine() + " " + child.waitFor());
        Show.value("environment", System.getenv("TZ") + " " + java.util.TimeZone.getDefault().getID());
        Show.value(
                "resource", new String(Object.class.getResourceAsStream("Object.class").readNBytes(4), "ISO-8859-1"));
    }
}
