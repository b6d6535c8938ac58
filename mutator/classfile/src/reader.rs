//! A cursor over big-endian data.

/// The data ends before the item being read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Truncated;

#[derive(Clone, Copy, Debug, Default)]
pub struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    #[inline]
    pub fn new(bytes: &'a [u8]) -> Self {
        Reader(bytes)
    }

    #[inline]
    pub fn rest(&self) -> &'a [u8] {
        self.0
    }

    #[inline]
    pub fn bytes(&mut self, length: usize) -> Result<&'a [u8], Truncated> {
        self.0.split_off(..length).ok_or(Truncated)
    }

    #[inline]
    pub fn array<const N: usize>(&mut self) -> Result<[u8; N], Truncated> {
        let (first, rest) = self.0.split_first_chunk().ok_or(Truncated)?;
        self.0 = rest;
        Ok(*first)
    }

    #[inline]
    pub fn u8(&mut self) -> Result<u8, Truncated> {
        self.array().map(u8::from_be_bytes)
    }

    #[inline]
    pub fn u16(&mut self) -> Result<u16, Truncated> {
        self.array().map(u16::from_be_bytes)
    }

    #[inline]
    pub fn u32(&mut self) -> Result<u32, Truncated> {
        self.array().map(u32::from_be_bytes)
    }

    /// `N` consecutive `u16`s.
    #[inline]
    pub fn words<const N: usize>(&mut self) -> Result<[u16; N], Truncated> {
        self.bytes(2 * N).map(words)
    }

    /// The rows, of `row_size` bytes each, of a table that starts with its `u16` length.
    #[inline]
    pub fn table(&mut self, row_size: usize) -> Result<&'a [u8], Truncated> {
        let count = self.u16()?;
        self.bytes(usize::from(count) * row_size)
    }

    /// Bytes that start with their `u32` length.
    #[inline]
    pub fn blob(&mut self) -> Result<&'a [u8], Truncated> {
        let length = self.u32()?;
        self.bytes(length as usize)
    }

    /// What has been read since this cursor was at `start`.
    #[inline]
    pub(crate) fn since(&self, start: Reader<'a>) -> &'a [u8] {
        &start.0[..start.0.len() - self.0.len()]
    }
}

#[inline]
fn words<const N: usize>(row: &[u8]) -> [u16; N] {
    std::array::from_fn(|index| u16::from_be_bytes([row[2 * index], row[2 * index + 1]]))
}

/// The rows of a table of `N` `u16` columns.
#[inline]
pub(crate) fn rows<const N: usize>(table: &[u8]) -> impl ExactSizeIterator<Item = [u16; N]> + Clone {
    table.chunks_exact(2 * N).map(words)
}

/// The rows of an attribute that holds one table, after its `u16` length.
pub(crate) fn table_of(attribute: &[u8], row_size: usize) -> &[u8] {
    Reader(attribute).table(row_size).unwrap_or_default()
}
