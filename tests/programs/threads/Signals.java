import java.util.concurrent.LinkedBlockingQueue;
import sun.misc.Signal;
import sun.misc.SignalHandler;
import support.Show;

/** Handlers that a program installs, removes and installs again. */
public class Signals {
    public static void main(String[] args) throws Exception {
        var arrivals = new LinkedBlockingQueue<Signal>();
        SignalHandler handler = arrivals::add;
        var signal = new Signal("WINCH");
        Show.value("first", Signal.handle(signal, handler) == SignalHandler.SIG_DFL);
        Signal.raise(signal);
        Show.value("arrived", arrivals.take());
        Show.value("replaced", Signal.handle(signal, SignalHandler.SIG_IGN) == handler);
        Show.value("ignored", Signal.handle(signal, handler) == SignalHandler.SIG_IGN);
        Signal.raise(signal);
        Show.value("arrived again", arrivals.take().getNumber());
        for (String name : new String[] {"SEGV", "QUIT", "KILL", "NONE"}) {
            Show.result(name, () -> Signal.handle(new Signal(name), handler));
        }
    }
}
