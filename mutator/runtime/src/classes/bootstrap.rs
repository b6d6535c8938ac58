//! Creates the boot loader, and the classes without which no other can be defined.

use craton_layout::object::{DISCOVERED_OFFSET, MIRROR_CLASS_OFFSET, REFERENT_OFFSET};
use craton_layout::{BasicType, root};

use super::modules;
use crate::{JavaResult, Thread, offset};

impl Thread {
    /// Runs no Java code.
    pub fn load_basic_classes(&self) -> JavaResult<()> {
        modules::create_boot_loader();
        root().basic_classes[BasicType::Reference as usize].set(self.boot_class("java/lang/Object")?);
        self.boot_class("java/lang/Class")?;
        let primitives = (0..=u8::MAX).filter_map(BasicType::from_array_code);
        for primitive in primitives.clone().chain([BasicType::Void]) {
            let class = craton_linker::build_primitive_class(primitive);
            self.create_mirror(class, Default::default(), class.access.bits())?;
            super::definition::enlist(class);
            root().basic_classes[primitive as usize].set(class);
        }
        for element in primitives.chain([BasicType::Reference]) {
            self.array_class(root().basic_class(element))?;
        }
        self.link(self.boot_class("java/lang/String")?)?;
        self.link(self.boot_class("java/lang/Class")?)?;
        self.boot_class("java/lang/ref/Reference")?;
        assert_eq!(offset!("java/lang/Class", "vmclass"), MIRROR_CLASS_OFFSET);
        assert_eq!(offset!("java/lang/ref/Reference", "referent"), REFERENT_OFFSET);
        assert_eq!(offset!("java/lang/ref/Reference", "discovered"), DISCOVERED_OFFSET);
        Ok(())
    }
}
