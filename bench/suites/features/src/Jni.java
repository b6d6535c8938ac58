/** Calls of native methods, and the JNI functions that they use. */
class Jni {
    static {
        System.loadLibrary("features");
    }

    int field;

    static native int add(int a, int b);

    native int callBack(int value);

    native int addToField(int amount);

    static native int sumRegion(int[] values);

    static native int sumCritical(int[] values);

    static native String reverse(String text);

    int next(int value) {
        return value + 1;
    }

    static long calls(int count) {
        int sum = 0;
        for (int i = 0; i < count; i++) {
            sum = add(sum, i);
        }
        return sum;
    }

    static long callbacks(int count) {
        Jni target = new Jni();
        long sum = 0;
        for (int i = 0; i < count; i++) {
            sum += target.callBack(i);
        }
        return sum;
    }

    static long fields(int count) {
        Jni target = new Jni();
        long sum = 0;
        for (int i = 0; i < count; i++) {
            sum += target.addToField(i);
        }
        return sum;
    }

    static long arrays(int count) {
        int[] values = new int[1024];
        long sum = 0;
        for (int i = 0; i < count; i++) {
            values[i & 15] = i;
            sum += sumRegion(values) + sumCritical(values);
        }
        return sum;
    }

    static long strings(int count) {
        String text = "a string that crosses the boundary twice";
        long sum = 0;
        for (int i = 0; i < count; i++) {
            text = reverse(text);
            sum += text.charAt(0);
        }
        return sum;
    }
}
