//! `SpectralNorm.java` in Rust.

fn entry(i: i32, j: i32) -> f64 {
    1.0 / f64::from((i + j) * (i + j + 1) / 2 + i + 1)
}

fn multiply(vector: &[f64], result: &mut [f64], entry: impl Fn(i32, i32) -> f64) {
    for (i, sum) in (0..).zip(result) {
        *sum = (0..).zip(vector).map(|(j, value)| entry(i, j) * value).sum();
    }
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn main() {
    let n = argument(1);
    let (mut u, mut v, mut scratch) = (vec![1.0; n], vec![0.0; n], vec![0.0; n]);
    for _ in 0..10 {
        multiply(&u, &mut scratch, entry);
        multiply(&scratch, &mut v, |i, j| entry(j, i));
        multiply(&v, &mut scratch, entry);
        multiply(&scratch, &mut u, |i, j| entry(j, i));
    }
    println!("norm {:?}", (dot(&u, &v) / dot(&v, &v)).sqrt());
}

fn argument(position: usize) -> usize {
    std::env::args().nth(position).and_then(|word| word.parse().ok()).expect("a number")
}
