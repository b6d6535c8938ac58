// gc-stress: 1

/** What initializes a class, what does not, and in which order (JVMS 5.5). */
public class InitializationOrder {
    static int note(String what) {
        System.out.println(what);
        return 1;
    }

    interface Plain {
        int P = note("Plain");
    }
    interface Defaulted {
        int D = note("Defaulted");
        default void m() {}
    }
    interface Derived extends Defaulted {
        int E = note("Derived");
        default void n() {}
    }
    interface Lonely extends Defaulted {
        int L = note("Lonely");
    }
    static class Parent {
        static int inherited = note("Parent");
    }
    static class Child extends Parent implements Plain, Derived {
        static final int CONSTANT = 7;
        static { note("Child"); }
    }
    static class Called {
        static { note("Called"); }
        static void call(int argument) {}
    }
    static class Stored {
        static int field = note("Stored");
    }
    static class Named {
        static { note("Named"); }
    }
    static class Egg {
        static int size = Hen.size + 1;
    }
    static class Hen {
        static int size = Egg.size + 10;
    }
    static class Early {
        static final int SEEN = peek();
        static int late = 5;
        static int peek() { return late; }
    }

    public static void main(String[] args) throws Exception {
        note("passive uses");
        Object array = new Child[1][1];
        note(Child.CONSTANT + " " + Child.class.getName() + " " + (array instanceof Child));
        Class.forName("InitializationOrder$Named", false, InitializationOrder.class.getClassLoader());
        note("inherited field");
        int sum = Child.inherited + Lonely.L;
        note("new");
        new Child();
        Called.call(note("argument first"));
        Stored.field = note("value first") + sum;
        Class.forName("InitializationOrder$Named");
        note("cycle " + Egg.size + " " + Hen.size + ", early " + Early.SEEN + ", stored " + Stored.field);
    }
}
