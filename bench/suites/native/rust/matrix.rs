//! `Matrix.java` in Rust.

fn multiply(a: &[Vec<i32>], b: &[Vec<i32>], n: usize) -> Vec<Vec<i32>> {
    let entry = |i: usize, j: usize| (0..n).fold(0i32, |sum, k| sum.wrapping_add(a[i][k].wrapping_mul(b[k][j])));
    (0..n).map(|i| (0..n).map(|j| entry(i, j)).collect()).collect()
}

fn main() {
    let n = argument(1);
    let matrix = |sign: i32| (0..n as i32).map(|i| (0..n as i32).map(|j| i + sign * j).collect()).collect::<Vec<_>>();
    let values = multiply(&matrix(1), &matrix(-1), n).into_iter().flatten();
    println!("checksum {}", values.fold(0i64, |sum, value| sum.wrapping_mul(31).wrapping_add(value.into())));
}

fn argument(position: usize) -> usize {
    std::env::args().nth(position).and_then(|word| word.parse().ok()).expect("a number")
}
