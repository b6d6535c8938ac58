//! `Fannkuch.java` in Rust.

fn reverse(values: &mut [u32], mut from: usize, mut to: usize) {
    while from < to {
        values.swap(from, to);
        (from, to) = (from + 1, to - 1);
    }
}

fn next_permutation(values: &mut [u32]) -> Option<()> {
    let pivot = values.windows(2).rposition(|pair| pair[0] <= pair[1])?;
    let successor = values.iter().rposition(|&value| value >= values[pivot])?;
    values.swap(pivot, successor);
    reverse(values, pivot + 1, values.len() - 1);
    Some(())
}

fn count_flips(permutation: &[u32], stack: &mut [u32]) -> i64 {
    stack.copy_from_slice(permutation);
    let mut flips = 0;
    while stack[0] != 0 {
        reverse(stack, 0, stack[0] as usize);
        flips += 1;
    }
    flips
}

fn main() {
    let mut permutation: Vec<u32> = (0..argument(1) as u32).collect();
    let (mut stack, mut most, mut checksum) = (permutation.clone(), 0, 0i64);
    loop {
        let flips = count_flips(&permutation, &mut stack);
        (most, checksum) = (most.max(flips), checksum.wrapping_mul(31).wrapping_add(flips));
        if next_permutation(&mut permutation).is_none() {
            break;
        }
    }
    println!("max flips {most}\nchecksum {checksum}");
}

fn argument(position: usize) -> usize {
    std::env::args().nth(position).and_then(|word| word.parse().ok()).expect("a number")
}
