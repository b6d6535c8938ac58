import java.lang.reflect.Method;

/** Runs one measurement: {@code Feature CLASS.METHOD ROUNDS COUNT}. The method does its work COUNT times. */
public class Feature {
    public static void main(String[] args) throws Exception {
        String[] name = args[0].split("\\.");
        Method method = Class.forName(name[0]).getDeclaredMethod(name[1], int.class);
        long checksum = 0;
        for (int round = Integer.parseInt(args[1]); round > 0; round--) {
            checksum = checksum * 31 + (long) method.invoke(null, Integer.parseInt(args[2]));
        }
        System.out.println(args[0] + " " + checksum);
    }
}
