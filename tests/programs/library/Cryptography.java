// gc-stress: 997
import java.math.BigInteger;
import java.security.MessageDigest;
import java.util.Arrays;
import java.util.Random;
import java.util.zip.CRC32;
import java.util.zip.CRC32C;
import java.util.zip.Checksum;
import javax.crypto.Cipher;
import javax.crypto.spec.ChaCha20ParameterSpec;
import javax.crypto.spec.GCMParameterSpec;
import javax.crypto.spec.IvParameterSpec;
import javax.crypto.spec.SecretKeySpec;
import support.Edges;
import support.Show;

/** Ciphers, digests, checksums and big products, at every length and alignment that their fast paths tell apart. */
public class Cryptography {
    static final Random RANDOM = new Random(7);

    static byte[] bytes(int length) {
        byte[] bytes = new byte[length];
        RANDOM.nextBytes(bytes);
        return bytes;
    }

    static long cipher(String transformation) throws Exception {
        long digest = 0;
        Cipher cipher = Cipher.getInstance(transformation);
        for (int length = 0; length < 700; length += 1 + length / 9) {
            var key = new SecretKeySpec(bytes(16 + length % 3 * 8), "AES");
            byte[] start = bytes(16), plain = bytes(length), buffer = Arrays.copyOf(plain, length + 40);
            // The counter carries through all its bytes.
            if (length % 2 == 0) { Arrays.fill(start, length % 4, 16, (byte) -1); }
            var parameters = transformation.contains("GCM") ? new GCMParameterSpec(128, start)
                    : transformation.contains("ECB")        ? null
                                                            : new IvParameterSpec(start);
            cipher.init(Cipher.ENCRYPT_MODE, key, parameters);
            int split = RANDOM.nextInt(length + 1), written = cipher.update(buffer, 0, split, buffer, 0);
            written += cipher.doFinal(plain, split, length - split, buffer, written);
            cipher.init(Cipher.DECRYPT_MODE, key, parameters);
            if (!Arrays.equals(plain, cipher.doFinal(buffer, 0, written))) { throw new AssertionError(length); }
            digest = Edges.mix(digest, Arrays.hashCode(buffer));
        }
        return digest;
    }

    /** With and without a tag. The plain cipher starts a few blocks before its counter wraps around. */
    static long chaCha(boolean isSealed) throws Exception {
        long digest = 0;
        for (int length = 0; length < 3000; length += 1 + length / 9) {
            byte[] plain = bytes(length), header = bytes(length % 40), nonce = bytes(12);
            var key = new SecretKeySpec(bytes(32), "ChaCha20");
            var parameters = isSealed ? new IvParameterSpec(nonce) : new ChaCha20ParameterSpec(nonce, -(length % 30));
            Cipher cipher = Cipher.getInstance(isSealed ? "ChaCha20-Poly1305" : "ChaCha20");
            // Blocks of ones make the most carries.
            if (length % 3 == 0) { Arrays.fill(header = new byte[length], (byte) -1); }
            cipher.init(Cipher.ENCRYPT_MODE, key, parameters);
            if (isSealed) { cipher.updateAAD(header); }
            int split = RANDOM.nextInt(length + 1);
            digest = Edges.mix(digest, Arrays.hashCode(cipher.update(plain, 0, split)));
            digest = Edges.mix(digest, Arrays.hashCode(cipher.doFinal(plain, split, length - split)));
        }
        return digest;
    }

    static long messageDigest(String algorithm) throws Exception {
        long digest = 0;
        MessageDigest hash = MessageDigest.getInstance(algorithm);
        for (int length = 0; length < 700; length += 1 + length / 9) {
            hash.update(bytes(length + 5), length % 5, length);
            digest = Edges.mix(digest, Arrays.hashCode(hash.digest(bytes(length % 70))));
        }
        return digest;
    }

    static long checksum(Checksum checksum) {
        for (int length = 0; length < 300; length++) { checksum.update(bytes(length + 8), length % 8, length); }
        return checksum.getValue();
    }

    static BigInteger number(int bits) {
        return RANDOM.nextInt(3) == 0 ? BigInteger.ONE.shiftLeft(bits).subtract(BigInteger.ONE) : new BigInteger(bits, RANDOM);
    }

    public static void main(String[] args) throws Exception {
        for (String mode : new String[] {"CTR/NoPadding", "CBC/PKCS5Padding", "GCM/NoPadding"}) {
            Show.value(mode, cipher("AES/" + mode));
        }
        for (String algorithm : new String[] {"SHA-1", "SHA-224", "SHA-256", "SHA-384", "SHA-512"}) {
            Show.value(algorithm, messageDigest(algorithm));
        }
        Show.value("CRC32", checksum(new CRC32()));
        Show.value("CRC32C", checksum(new CRC32C()));
        long products = 0, powers = 0;
        for (int bits = 20; bits < 4500; bits += 7 + bits / 12) {
            BigInteger x = number(bits), y = number(1 + RANDOM.nextInt(2 * bits));
            products = Edges.mix(Edges.mix(products, x.multiply(y).hashCode()), x.multiply(x).hashCode());
            powers = Edges.mix(powers, y.modPow(number(40), x.setBit(0)).hashCode());
        }
        Show.value("products", products);
        Show.value("modular powers", powers);
        Show.value("ECB/PKCS5Padding", cipher("AES/ECB/PKCS5Padding"));
        Show.value("ChaCha20", chaCha(false));
        Show.value("ChaCha20-Poly1305", chaCha(true));
    }
}
