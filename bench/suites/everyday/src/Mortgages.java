import java.math.BigDecimal;
import java.math.MathContext;
import java.math.RoundingMode;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;

/** Works out the repayment schedules of loans to the cent with BigDecimal. */
public class Mortgages {
    record Payment(BigDecimal interest, BigDecimal principal) {}

    record Loan(BigDecimal amount, BigDecimal yearlyPercent, int months) {
        List<Payment> schedule() {
            BigDecimal rate = yearlyPercent.divide(BigDecimal.valueOf(1200), MathContext.DECIMAL64);
            BigDecimal growth = BigDecimal.ONE.add(rate).pow(months, MathContext.DECIMAL128);
            BigDecimal monthly =
                amount.multiply(rate).multiply(growth).divide(growth.subtract(BigDecimal.ONE), 2, RoundingMode.UP);
            List<Payment> payments = new ArrayList<>();
            for (BigDecimal balance = amount; balance.signum() > 0; ) {
                BigDecimal interest = balance.multiply(rate).setScale(2, RoundingMode.HALF_EVEN);
                BigDecimal principal = monthly.subtract(interest).min(balance);
                payments.add(new Payment(interest, principal));
                balance = balance.subtract(principal);
            }
            return payments;
        }
    }

    public static void main(String[] args) {
        Random random = new Random(11);
        BigDecimal earned = BigDecimal.ZERO;
        long checksum = 0;
        for (int i = Integer.parseInt(args[0]); i > 0; i--) {
            BigDecimal amount = new BigDecimal((50_000 + random.nextInt(900_000)) + ".00");
            Loan loan = new Loan(amount, BigDecimal.valueOf(150 + random.nextInt(700), 2), 12 * (10 + random.nextInt(21)));
            List<Payment> schedule = loan.schedule();
            earned = earned.add(schedule.stream().map(Payment::interest).reduce(BigDecimal.ZERO, BigDecimal::add));
            checksum = checksum * 31 + schedule.getLast().principal().toPlainString().hashCode();
        }
        System.out.println(earned + " " + checksum);
    }
}
