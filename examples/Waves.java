/** Runs a plain loop that `--gpu` can move to a GPU, and prints a digest of its results. */
void main(String[] arguments) {
    float[] in = new float[Integer.parseInt(arguments[0])], out = new float[in.length];
    for (int i = 0; i < in.length; i++) in[i] = i % 1000 / 1000f;
    for (int round = 0; round < 20; round++) {
        iterate(in, out);
        System.arraycopy(out, 0, in, 0, in.length);
    }
    IO.println("digest " + Arrays.hashCode(out));
}

static void iterate(float[] in, float[] out) {
    for (int i = 0; i < in.length; i++) {
        float x = in[i];
        for (int step = 0; step < 16; step++) x = 3.9f * x * (1 - x);
        out[i] = x;
    }
}
