import java.util.List;
import java.util.Random;

/** Trains a small perceptron by gradient descent to recognise noisy patterns. */
public class NeuralNetwork {
    static final int INPUTS = 100;
    static final int CLASSES = 10;
    static final double LEARNING_RATE = 0.01;

    static final class Layer {
        private final double[][] weights;
        private final double[] biases;
        private double[] input;
        private double[] output;

        Layer(int inputs, int outputs, Random random) {
            weights = new double[outputs][inputs];
            biases = new double[outputs];
            for (double[] row : weights) {
                for (int i = 0; i < inputs; i++) row[i] = (random.nextDouble() - 0.5) / Math.sqrt(inputs);
            }
        }

        double[] forward(double[] input) {
            this.input = input;
            output = new double[biases.length];
            for (int neuron = 0; neuron < output.length; neuron++) {
                double sum = biases[neuron];
                for (int i = 0; i < input.length; i++) sum += weights[neuron][i] * input[i];
                output[neuron] = sum / (1 + Math.abs(sum));
            }
            return output;
        }

        double[] backward(double[] error) {
            double[] inputError = new double[input.length];
            for (int neuron = 0; neuron < output.length; neuron++) {
                double slack = 1 - Math.abs(output[neuron]);
                double gradient = error[neuron] * slack * slack;
                for (int i = 0; i < input.length; i++) {
                    inputError[i] += gradient * weights[neuron][i];
                    weights[neuron][i] -= LEARNING_RATE * gradient * input[i];
                }
                biases[neuron] -= LEARNING_RATE * gradient;
            }
            return inputError;
        }
    }

    public static void main(String[] args) {
        Random random = new Random(17);
        List<Layer> layers = List.of(new Layer(INPUTS, 64, random), new Layer(64, 32, random), new Layer(32, CLASSES, random));
        double[][] patterns = new double[CLASSES][];
        for (int label = 0; label < CLASSES; label++) patterns[label] = random.doubles(INPUTS, -1, 1).toArray();
        double loss = 0;
        for (int step = Integer.parseInt(args[0]); step > 0; step--) {
            int label = random.nextInt(CLASSES);
            double[] signal = patterns[label].clone();
            for (int i = 0; i < 30; i++) signal[random.nextInt(INPUTS)] = random.nextDouble(-2, 2);
            for (Layer layer : layers) signal = layer.forward(signal);
            double[] error = signal.clone();
            error[label] -= 0.8;
            for (double each : error) loss += each * each;
            for (Layer layer : layers.reversed()) error = layer.backward(error);
        }
        System.out.println(loss);
    }
}
