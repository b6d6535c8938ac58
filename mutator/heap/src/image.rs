//! Starts the old space with the objects of the boot snapshot.

use craton_layout::address_map::OLD_SPACE;

use crate::heap::Heap;
use crate::memory;
use crate::old::objects;

impl Heap {
    /// `spans` are the distances from each object to the next, or to the end.
    ///
    /// # Safety
    /// Nothing has been allocated yet. `image` holds objects that refer only to each other, at the start of the old space.
    pub unsafe fn adopt_image(&self, image: &[u8], spans: impl Iterator<Item = usize>) {
        let (range, preparation) = self.old.lock().take_run(image.len(), image.len()).expect("the space is empty");
        assert_eq!(range.start, OLD_SPACE.start);
        preparation.commit();
        memory::populate(range.clone());
        // SAFETY: the old space has just handed out the memory.
        unsafe { (range.start as *mut u8).copy_from_nonoverlapping(image.as_ptr(), image.len()) };
        let mut address = range.start;
        for span in spans {
            objects::record(address, span);
            address += span;
        }
    }
}
