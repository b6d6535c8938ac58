/* The native half of Jni.java and Foreign.java. */
#include <jni.h>
#include <string.h>

enum { SUMMED = 16 };

static jmethodID next;
static jfieldID field;

JNIEXPORT jint JNI_OnLoad(JavaVM *vm, void *reserved) {
    JNIEnv *env;
    (*vm)->GetEnv(vm, (void **)&env, JNI_VERSION_21);
    jclass type = (*env)->FindClass(env, "Jni");
    next = (*env)->GetMethodID(env, type, "next", "(I)I");
    field = (*env)->GetFieldID(env, type, "field", "I");
    return JNI_VERSION_21;
}

int add(int a, int b) { return (unsigned)a + b; }

int apply(int (*function)(int), int value) { return function(value); }

static int sum(const jint *values) {
    int total = 0;
    for (int i = 0; i < SUMMED; i++) total = add(total, values[i]);
    return total;
}

JNIEXPORT jint Java_Jni_add(JNIEnv *env, jclass type, jint a, jint b) { return add(a, b); }

JNIEXPORT jint Java_Jni_callBack(JNIEnv *env, jobject self, jint value) {
    return (*env)->CallIntMethod(env, self, next, value);
}

JNIEXPORT jint Java_Jni_addToField(JNIEnv *env, jobject self, jint amount) {
    jint value = add((*env)->GetIntField(env, self, field), amount);
    (*env)->SetIntField(env, self, field, value);
    return value;
}

JNIEXPORT jint Java_Jni_sumRegion(JNIEnv *env, jclass type, jintArray array) {
    jint values[SUMMED];
    (*env)->GetIntArrayRegion(env, array, 0, SUMMED, values);
    return sum(values);
}

JNIEXPORT jint Java_Jni_sumCritical(JNIEnv *env, jclass type, jintArray array) {
    jint *values = (*env)->GetPrimitiveArrayCritical(env, array, NULL);
    int total = sum(values);
    (*env)->ReleasePrimitiveArrayCritical(env, array, values, JNI_ABORT);
    return total;
}

JNIEXPORT jstring Java_Jni_reverse(JNIEnv *env, jclass type, jstring string) {
    char reversed[64] = {0};
    const char *text = (*env)->GetStringUTFChars(env, string, NULL);
    size_t length = strnlen(text, sizeof reversed - 1);
    for (size_t i = 0; i < length; i++) reversed[i] = text[length - 1 - i];
    (*env)->ReleaseStringUTFChars(env, string, text);
    return (*env)->NewStringUTF(env, reversed);
}
