//! Decodes a location: the name and place of one resource.

pub(crate) struct Location {
    /// Offsets in the string table of the module, folder, base name and extension.
    pub name: [u32; 4],
    pub offset: usize,
    pub stored_size: usize,
    pub is_compressed: bool,
}

impl Location {
    /// Each attribute is a byte with its kind and length, then a big-endian value. Kind 0 ends the list.
    pub fn decode(mut bytes: &[u8]) -> Option<Location> {
        let mut attributes = [0; 8];
        while let header @ 8.. = usize::from(*bytes.split_off_first()?) {
            let value = bytes.split_off(..=header & 7)?;
            *attributes.get_mut(header >> 3)? = value.iter().fold(0, |value, &byte| value << 8 | usize::from(byte));
        }
        let [_, module, parent, base, extension, offset, compressed_size, size] = attributes;
        let is_compressed = compressed_size != 0;
        Some(Location {
            name: [module, parent, base, extension].map(|offset| offset as u32),
            offset,
            stored_size: if is_compressed { compressed_size } else { size },
            is_compressed,
        })
    }
}
