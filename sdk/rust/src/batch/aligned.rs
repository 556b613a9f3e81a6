#![allow(unsafe_code)]

/// Bytes that start at a multiple of 8, as the host wants a batch to.
#[derive(Default)]
pub struct Aligned(Vec<u64>);

impl Aligned {
    /// At least `size` bytes.
    pub fn zeroed(size: usize) -> Self {
        Self(vec![0; size / 8 + usize::from(size % 8 != 0)])
    }

    pub fn copy_of(bytes: &[u8]) -> Self {
        let mut copy = Self::zeroed(bytes.len());
        copy.bytes_mut()[..bytes.len()].copy_from_slice(bytes);
        copy
    }

    pub fn bytes(&self) -> &[u8] {
        // SAFETY: these are the words' own bytes, all initialized, and borrowed as long as the words are.
        unsafe { std::slice::from_raw_parts(self.0.as_ptr().cast(), self.0.len() * 8) }
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: as above, and any bytes make a valid word.
        unsafe { std::slice::from_raw_parts_mut(self.0.as_mut_ptr().cast(), self.0.len() * 8) }
    }
}
