/** Reflection works in a program that has not yet touched method handles. */
public class WithoutLambdas {
    static int value = 7;

    public static void main(String[] args) throws Exception {
        System.out.println(WithoutLambdas.class.getDeclaredField("value").get(null));
    }
}
