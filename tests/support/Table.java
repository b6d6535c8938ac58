package support;

/**
 * Prints a checksum for each named operation, and repeats them so that every tier has to agree. It uses no lambda, so
 * the programs built on it need nothing but plain bytecode.
 */
public abstract class Table {
    private static final int ROUNDS = 60;

    /** The checksum of the operation at this index. */
    protected abstract long checksum(int operation);

    public final void print(String names) {
        String[] operations = names.split(" ");
        long[] first = new long[operations.length];
        for (int round = 0; round < ROUNDS; round++) {
            for (int operation = 0; operation < operations.length; operation++) {
                long checksum = checksum(operation);
                if (round == 0 || checksum != first[operation]) {
                    String when = round == 0 ? "" : " in round " + round;
                    System.out.println(operations[operation] + when + ": " + Long.toHexString(checksum));
                    first[operation] = checksum;
                }
            }
        }
    }
}
