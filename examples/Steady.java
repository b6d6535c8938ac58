/** Does the same work ten times a second until its input ends, and says whether each round gave the same result. */
void main() throws InterruptedException {
    Thread input = Thread.ofPlatform().start(IO::readln);
    long expected = round();
    boolean isSteady = true;
    while (!input.join(Duration.ofMillis(100))) isSteady &= round() == expected;
    IO.println(isSteady ? "Every round gave the same result." : "A round gave another result!");
}

long round() {
    return new Random(1).ints(200_000, 0, 1000).boxed()
        .collect(Collectors.groupingBy(number -> number % 10, Collectors.summingLong(number -> number)))
        .hashCode();
}
