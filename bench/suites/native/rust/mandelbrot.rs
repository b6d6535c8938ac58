//! `Mandelbrot.java` in Rust.

fn escape_time(real: f64, imaginary: f64, limit: i32) -> i32 {
    let (mut x, mut y, mut steps) = (0.0, 0.0, 0);
    while steps < limit && x * x + y * y <= 4.0 {
        (x, y) = (x * x - y * y + real, 2.0 * x * y + imaginary);
        steps += 1;
    }
    steps
}

fn main() {
    let (size, limit) = (argument(1), argument(2) as i32);
    let scaled = |position: usize| 2.0 * position as f64 / size as f64;
    let mut image = vec![0; size * size];
    for row in 0..size {
        for column in 0..size {
            image[row * size + column] = escape_time(scaled(column) - 1.5, scaled(row) - 1.0, limit);
        }
    }
    println!("inside {}", image.iter().filter(|&&steps| steps == limit).count());
    println!("checksum {}", image.iter().fold(0i64, |sum, &steps| sum.wrapping_mul(31).wrapping_add(steps.into())));
}

fn argument(position: usize) -> usize {
    std::env::args().nth(position).and_then(|word| word.parse().ok()).expect("a number")
}
