//! The system's secure randomness.

/// Fills the bytes.
pub fn fill(bytes: &mut [u8]) -> crate::Result<()> {
    Ok(crate::sys::random(bytes)?)
}
