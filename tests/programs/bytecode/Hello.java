// gc-stress: 1

/** The boot of the class library, and nothing else. */
public class Hello {
    public static void main(String[] args) { System.out.println("Hello, world"); }
}
