//! The copies of young arrays that this thread's critical sections have open.
//!
//! Invariant: sections on one array share a copy, so that native code sees its own writes through either pointer.

use std::cell::RefCell;
use std::collections::VecDeque;

use craton_runtime::{Global, Handle};

struct OpenCopy {
    array: Global,
    copy: *mut u8,
    sections: usize,
}

/// The JNI specification lets native code go on using a copy that it has released with `JNI_COMMIT`. But on HotSpot that
/// ends the section, so some libraries never release it again. The newest few are kept for the first kind.
struct Committed(VecDeque<*mut u8>);

const MAX_COMMITTED: usize = 16;

impl Drop for Committed {
    fn drop(&mut self) {
        // SAFETY: the thread whose sections had these copies is ending.
        self.0.drain(..).for_each(|copy| unsafe { libc::free(copy.cast()) });
    }
}

thread_local! {
    static COMMITTED: RefCell<Committed> = const { RefCell::new(Committed(VecDeque::new())) };
    static OPEN: RefCell<Vec<OpenCopy>> = const { RefCell::new(Vec::new()) };
}

/// Begins another section on the copy of `array`, if it has one.
pub fn share(array: Handle) -> Option<*mut u8> {
    OPEN.with_borrow_mut(|copies| {
        let open = copies.iter_mut().find(|open| open.array.handle().raw() == array.raw())?;
        open.sections += 1;
        Some(open.copy)
    })
}

pub fn add(array: Handle, copy: *mut u8) {
    OPEN.with_borrow_mut(|copies| copies.push(OpenCopy { array: Global::new(array), copy, sections: 1 }));
}

/// Ends a section. It gives a copy that nothing uses any more, which may be an earlier one.
pub fn release(copy: *mut u8, is_commit: bool) -> Option<*mut u8> {
    close(copy).then_some(())?;
    COMMITTED.with_borrow_mut(|Committed(copies)| {
        copies.retain(|&other| other != copy);
        if !is_commit {
            return Some(copy);
        }
        copies.push_back(copy);
        if copies.len() > MAX_COMMITTED { copies.pop_front() } else { None }
    })
}

/// Tells whether no other section uses the copy.
fn close(copy: *mut u8) -> bool {
    OPEN.with_borrow_mut(|copies| {
        let Some(index) = copies.iter().position(|open| open.copy == copy) else { return true };
        copies[index].sections -= 1;
        let is_last = copies[index].sections == 0;
        if is_last {
            copies.swap_remove(index).array.release();
        }
        is_last
    })
}

#[cfg(test)]
mod tests {
    use std::ptr::without_provenance_mut as copy_at;

    use super::*;

    #[test]
    fn a_committed_copy_is_kept_until_its_release_or_until_many_have_followed() {
        for address in 1..=MAX_COMMITTED {
            assert_eq!(release(copy_at(address), true), None);
        }
        assert_eq!(release(copy_at(2), true), None);
        assert_eq!(release(copy_at(MAX_COMMITTED + 1), true), Some(copy_at(1)));
        for address in 2..=MAX_COMMITTED + 1 {
            assert_eq!(release(copy_at(address), false), Some(copy_at(address)));
        }
        assert!(COMMITTED.with_borrow(|committed| committed.0.is_empty()));
    }
}
