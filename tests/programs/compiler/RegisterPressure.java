// gc-stress: 199
import support.Show;

/** More live values than registers, across calls, allocations, divisions and shifts. */
public class RegisterPressure {
    static int[] box(int value) { return new int[] {value}; }
    static long opaque(long value, int depth) { return depth == 0 ? value : opaque(value + 1, depth - 1); }

    static String churn(int trips) {
        long a = 1, b = 2, c = 3, d = 4, e = 5, f = 6, g = 7, h = 8;
        int i = 9, j = 10, k = 11, l = 12, m = 13, n = 14;
        double p = 1, q = 2, r = 3, s = 4, t = 5, u = 6, v = 7, w = 8, x = 9;
        float y = 10, z = 11, fa = 12, fb = 13, fc = 14, fd = 15, fe = 16, ff = 17;
        int[] r1 = box(1), r2 = box(2), r3 = box(3), r4 = box(4), r5 = box(5);
        for (int trip = 0; trip < trips; trip++) {
            a += b << i;
            b ^= c >>> j;
            c += d / (k | 1);
            d -= e % (f | 1);
            e += f * g;
            f ^= h >> l;
            g += m;
            h -= n;
            i += j;
            j ^= k;
            k += l / (m | 1);
            l -= m;
            m += n << i;
            n ^= (int) a;
            p = q + r / 3;
            q = r - s / 5;
            r = s + t / 7;
            s = t - u / 9;
            t = u + v / 11;
            u = v - w / 13;
            v = w - x;
            w = x / 2;
            x = p / 4 + 1;
            y = z + fa / 3;
            z = fa - fb;
            fa = fb / 2;
            fb = fc + 1;
            fc = fd % 7;
            fd = fe - ff;
            fe = ff / 2;
            ff = y / 3;
            int[] oldest = r1;
            r1 = r2;
            r2 = r3;
            r3 = r4;
            r4 = r5;
            r5 = box(oldest[0] + r2[0] + i);
            if ((trip & 7) == 0) h += opaque(a, 5);
        }
        return (a + b + c + d + e + f + g + h) + " " + (i + j + k + l + m + n) + " "
                + (p + q + r + s + t + u + v + w + x) + " " + (y + z + fa + fb + fc + fd + fe + ff) + " "
                + (r1[0] + r2[0] + r3[0] + r4[0] + r5[0]);
    }

    public static void main(String[] args) {
        Show.hot("called often", 2000, () -> churn(50));
        Show.value("one long loop", churn(200_000));
    }
}
