//! `Sieve.java` in Rust.

fn count_primes(composite: &mut [bool], limit: usize) -> u64 {
    composite[..=limit].fill(false);
    let mut count = 0;
    for i in 2..limit + 1 {
        if !composite[i] {
            count += 1;
            let mut j = 2 * i;
            while j <= limit {
                composite[j] = true;
                j += i;
            }
        }
    }
    count
}

fn main() {
    let (limit, repeats) = (argument(1), argument(2) as u64);
    let mut composite = vec![false; limit + 1];
    let total: u64 = (0..repeats).map(|_| count_primes(&mut composite, limit)).sum();
    println!("checksum {}\ntotal {total}", total / repeats);
}

fn argument(position: usize) -> usize {
    std::env::args().nth(position).and_then(|word| word.parse().ok()).expect("a number")
}
