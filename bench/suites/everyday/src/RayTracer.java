import java.util.ArrayList;
import java.util.List;
import java.util.Optional;

/** Renders reflecting spheres above a floor, with shadows, from immutable vectors. */
public class RayTracer {
    record Vec(double x, double y, double z) {
        Vec plus(Vec other) {
            return new Vec(x + other.x, y + other.y, z + other.z);
        }

        Vec minus(Vec other) {
            return plus(other.times(-1));
        }

        Vec times(double factor) {
            return new Vec(x * factor, y * factor, z * factor);
        }

        double dot(Vec other) {
            return x * other.x + y * other.y + z * other.z;
        }

        Vec unit() {
            return times(1 / Math.sqrt(dot(this)));
        }
    }

    record Ray(Vec origin, Vec direction) {
        Vec at(double distance) {
            return origin.plus(direction.times(distance));
        }
    }

    record Hit(double distance, Vec normal, Vec colour) {}

    interface Shape {
        Optional<Hit> intersect(Ray ray);
    }

    record Sphere(Vec centre, double radius, Vec colour) implements Shape {
        public Optional<Hit> intersect(Ray ray) {
            Vec toCentre = centre.minus(ray.origin());
            double along = toCentre.dot(ray.direction());
            double square = radius * radius - toCentre.dot(toCentre) + along * along;
            if (square < 0) return Optional.empty();
            double distance = along - Math.sqrt(square);
            if (distance < 1e-6) return Optional.empty();
            return Optional.of(new Hit(distance, ray.at(distance).minus(centre).unit(), colour));
        }
    }

    record Floor(double height) implements Shape {
        public Optional<Hit> intersect(Ray ray) {
            double distance = (height - ray.origin().y()) / ray.direction().y();
            if (!(distance > 1e-6 && distance < 1e3)) return Optional.empty();
            Vec point = ray.at(distance);
            double shade = (int) (Math.floor(point.x()) + Math.floor(point.z())) % 2 == 0 ? 0.9 : 0.2;
            return Optional.of(new Hit(distance, new Vec(0, 1, 0), new Vec(shade, shade, shade)));
        }
    }

    static final Vec SUN = new Vec(1, 2, -1).unit();

    static Hit nearest(List<Shape> scene, Ray ray) {
        Hit nearest = null;
        for (Shape shape : scene) {
            Optional<Hit> hit = shape.intersect(ray);
            if (hit.isPresent() && (nearest == null || hit.get().distance() < nearest.distance())) nearest = hit.get();
        }
        return nearest;
    }

    static Vec trace(List<Shape> scene, Ray ray, int bounces) {
        Hit hit = nearest(scene, ray);
        if (hit == null) return new Vec(0.4, 0.6, 0.9);
        Vec point = ray.at(hit.distance());
        double light = nearest(scene, new Ray(point, SUN)) == null ? Math.max(0, hit.normal().dot(SUN)) : 0;
        Vec colour = hit.colour().times(0.1 + 0.6 * light);
        if (bounces == 0) return colour;
        Vec mirrored = ray.direction().minus(hit.normal().times(2 * ray.direction().dot(hit.normal())));
        return colour.plus(trace(scene, new Ray(point, mirrored), bounces - 1).times(0.3));
    }

    public static void main(String[] args) {
        int size = Integer.parseInt(args[0]);
        List<Shape> scene = new ArrayList<>(List.of(new Floor(-1)));
        for (int i = 0; i < 24; i++) {
            scene.add(new Sphere(new Vec(i % 6 * 1.5 - 4, i % 2, 6 + i / 6 * 2), 0.7, new Vec(i / 24.0, 0.5, i % 3 / 2.0)));
        }
        long checksum = 0;
        for (int y = 0; y < size; y++) {
            for (int x = 0; x < size; x++) {
                Vec direction = new Vec((double) x / size - 0.5, 0.4 - (double) y / size, 1).unit();
                Vec colour = trace(scene, new Ray(new Vec(0, 1, 0), direction), 4).times(255);
                checksum = checksum * 31 + ((int) colour.x() << 16 | (int) colour.y() << 8 | (int) colour.z());
            }
        }
        System.out.println(checksum);
    }
}
