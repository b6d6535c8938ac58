import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.security.MessageDigest;
import java.util.Arrays;
import java.util.Base64;
import java.util.Random;
import java.util.zip.Adler32;
import java.util.zip.CRC32;
import java.util.zip.CRC32C;
import java.util.zip.Checksum;
import javax.crypto.Cipher;
import javax.crypto.spec.GCMParameterSpec;
import javax.crypto.spec.IvParameterSpec;
import javax.crypto.spec.SecretKeySpec;

/** Library methods that a VM replaces with code of its own. */
class Intrinsics {
    static final byte[] DATA = new byte[4096];
    static final String TEXT = "The quick brown fox jumps over the lazy dog. ".repeat(20);

    static {
        new Random(1).nextBytes(DATA);
    }

    interface Step {
        long run(int i) throws Exception;
    }

    static long repeat(int count, Step step) throws Exception {
        long sum = 0;
        for (int i = 0; i < count; i++) {
            sum += step.run(i);
        }
        return sum;
    }

    static long copyAndFill(int count) throws Exception {
        int[] from = new int[512], to = new int[512];
        return repeat(count, i -> {
            Arrays.fill(from, 0, i & 511, i);
            System.arraycopy(from, 0, to, 1, i & 255);
            return to[7];
        });
    }

    static long compareAndHash(int count) throws Exception {
        byte[] copy = DATA.clone();
        return repeat(count, i -> Arrays.mismatch(DATA, 0, i & 1023, copy, 0, 1024) + Arrays.hashCode(copy));
    }

    static long bufferCopies(int count) throws Exception {
        ByteBuffer buffer = ByteBuffer.allocateDirect(64);
        byte[] bytes = new byte[32];
        return repeat(count, i -> buffer.put(0, DATA, i & 1023, 24).get(0, bytes).get(3) + bytes[5]);
    }

    static long search(String text, int count) throws Exception {
        String longer = text + "end!", other = text + "end?";
        return repeat(count, i -> longer.indexOf("end", i & 7) + longer.indexOf('!', i & 7) + longer.compareTo(other));
    }

    static long latin1Strings(int count) throws Exception {
        return search(TEXT, count);
    }

    static long utf16Strings(int count) throws Exception {
        return search("\u20ac" + TEXT, count);
    }

    /** The lengths follow no pattern that a processor could learn. */
    static long shortStrings(int count) throws Exception {
        String[] words = new Random(1).ints(1 << 14, 2, 60).mapToObj(length -> TEXT.substring(0, length)).toArray(String[]::new);
        char[] chars = new char[64];
        return repeat(count, i -> {
            String word = words[i & words.length - 1];
            word.getChars(0, word.length(), chars, 0);
            return word.indexOf('!') + word.indexOf("dog") + new String(chars, 0, word.length()).compareTo(word);
        });
    }

    static long encoders(int count) throws Exception {
        return repeat(count, i -> new String(TEXT.getBytes(StandardCharsets.UTF_8), StandardCharsets.UTF_8).length()
                + new String(TEXT.toCharArray()).length());
    }

    static long math(int count) throws Exception {
        return repeat(count, i -> {
            double x = 1 + (i & 1023) / 64.0;
            return (long) (Math.sin(x) + Math.cos(x) + Math.log(x) + Math.exp(x) + Math.pow(x, 1.7));
        });
    }

    static long bigIntegers(int count) throws Exception {
        BigInteger a = new BigInteger(1, DATA, 0, 256), modulus = new BigInteger(1, DATA, 256, 256).setBit(0);
        return repeat(count, i -> a.multiply(modulus).shiftLeft(i & 31).modPow(BigInteger.valueOf(65537), modulus).intValue());
    }

    static long checksum(Checksum checksum, int count) throws Exception {
        return repeat(count, i -> {
            checksum.update(DATA);
            return checksum.getValue();
        });
    }

    static long crc32(int count) throws Exception {
        return checksum(new CRC32(), count);
    }

    static long crc32c(int count) throws Exception {
        return checksum(new CRC32C(), count);
    }

    static long adler32(int count) throws Exception {
        return checksum(new Adler32(), count);
    }

    static long digest(String algorithm, int count) throws Exception {
        MessageDigest digest = MessageDigest.getInstance(algorithm);
        return repeat(count, i -> digest.digest(DATA)[0]);
    }

    static long md5(int count) throws Exception {
        return digest("MD5", count);
    }

    static long sha1(int count) throws Exception {
        return digest("SHA-1", count);
    }

    static long sha256(int count) throws Exception {
        return digest("SHA-256", count);
    }

    static long sha512(int count) throws Exception {
        return digest("SHA-512", count);
    }

    static long sha3(int count) throws Exception {
        return digest("SHA3-256", count);
    }

    static long aesGcm(int count) throws Exception {
        Cipher cipher = Cipher.getInstance("AES/GCM/NoPadding");
        SecretKeySpec key = new SecretKeySpec(DATA, 0, 32, "AES");
        byte[] plain = new byte[16384], sealed = new byte[plain.length + 16];
        return repeat(count, i -> {
            cipher.init(Cipher.ENCRYPT_MODE, key, new GCMParameterSpec(128, DATA, i & 1023, 12));
            return sealed[cipher.doFinal(plain, 0, plain.length, sealed) - 1];
        });
    }

    static long aesCbc(int count) throws Exception {
        Cipher cipher = Cipher.getInstance("AES/CBC/NoPadding");
        SecretKeySpec key = new SecretKeySpec(DATA, 0, 32, "AES");
        byte[] input = new byte[16384], output = new byte[input.length];
        return repeat(count, i -> {
            cipher.init(i % 2 == 0 ? Cipher.ENCRYPT_MODE : Cipher.DECRYPT_MODE, key, new IvParameterSpec(DATA, i & 1023, 16));
            return output[cipher.doFinal(input, 0, input.length, output) - 1];
        });
    }

    static long chaCha20Poly1305(int count) throws Exception {
        Cipher cipher = Cipher.getInstance("ChaCha20-Poly1305");
        SecretKeySpec key = new SecretKeySpec(DATA, 0, 32, "ChaCha20");
        byte[] plain = new byte[16384], sealed = new byte[plain.length + 16];
        return repeat(count, i -> {
            cipher.init(Cipher.ENCRYPT_MODE, key, new IvParameterSpec(DATA, i & 1023, 12));
            return sealed[cipher.doFinal(plain, 0, plain.length, sealed) - 1];
        });
    }

    static long base64(int count) throws Exception {
        return repeat(count, i -> Base64.getDecoder().decode(Base64.getEncoder().encode(DATA))[i & 1023]);
    }
}
