/** Counts primes, and names the VM that did it. Run it with `craton run examples/Primes.java`. */
void main() {
    long primes = IntStream.range(2, 2_000_000).filter(this::isPrime).count();
    IO.println(System.getProperty("java.vm.name") + " found " + primes + " primes below two million.");
}

boolean isPrime(int number) {
    for (int divisor = 2; divisor * divisor <= number; divisor++) {
        if (number % divisor == 0) return false;
    }
    return true;
}
