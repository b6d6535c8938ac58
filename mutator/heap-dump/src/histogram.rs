//! The reachable instances of each class and their bytes, in HotSpot's format.

use std::cmp::Reverse;
use std::fmt::Write;

use craton_native::module_label;
use craton_runtime::Thread;
use rustc_hash::FxHashMap;

pub fn class_histogram(thread: &Thread) -> String {
    let mut rows: Vec<(u64, u64, String)> = thread.stop_the_world(|threads| {
        let mut totals = FxHashMap::default();
        thread.for_each_reachable(threads, |object, _| {
            // SAFETY: nothing moves while the world is stopped.
            let (class, size) = unsafe { (object.class(), object.size(&object.class())) };
            let (_, count, bytes) = totals.entry(class.address()).or_insert((class, 0, 0));
            (*count, *bytes) = (*count + 1, *bytes + size as u64);
        });
        let rows = totals.into_values().map(|(class, count, bytes)| {
            let module = module_label(class).map(|label| format!(" ({label})"));
            (count, bytes, format!("{class}{}", module.unwrap_or_default()))
        });
        rows.collect()
    });
    rows.sort_by(|a, b| (Reverse(a.1), &a.2).cmp(&(Reverse(b.1), &b.2)));
    let mut text = format!(" num     #instances         #bytes  class name (module)\n{}\n", "-".repeat(55));
    for ((count, bytes, name), number) in rows.iter().zip(1..) {
        let _ = writeln!(text, "{number:4}: {count:13}  {bytes:13}  {name}");
    }
    let (count, bytes) = rows.iter().fold((0, 0), |sum, row| (sum.0 + row.0, sum.1 + row.1));
    text + &format!("Total {count:13}  {bytes:13}\n")
}
