//! The collector's decisions, as arithmetic on what it has measured. Nothing here touches the heap.

pub mod evacuation;
pub mod major;
pub mod nursery;
pub mod page_size;
pub mod sites;

#[cfg(test)]
mod tests {
    use crate::world::HeapConfig;

    pub fn config(pause_goal_millis: Option<u32>) -> HeapConfig {
        HeapConfig {
            max_bytes: 8 << 30,
            initial_bytes: None,
            nursery_bytes: None,
            stress: None,
            verify: false,
            log: None,
            pause_goal_millis,
            processors: 2,
        }
    }
}
