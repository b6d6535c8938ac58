//! `Fib.java` in Rust.

fn fib(n: i32) -> i32 {
    if n < 2 { n } else { fib(n - 1).wrapping_add(fib(n - 2)) }
}

fn main() {
    println!("checksum {}", fib(argument(1) as i32));
}

fn argument(position: usize) -> usize {
    std::env::args().nth(position).and_then(|word| word.parse().ok()).expect("a number")
}
