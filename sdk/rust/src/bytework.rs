//! Hashes and compression, which the host does at native speed. Without a host they are `Unsupported`.

use crate::{sys, Result};

/// A compressed format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Codec {
    /// One member.
    Gzip = 1,
    /// One block.
    Snappy,
    /// A frame of independent blocks.
    Lz4,
    /// A frame.
    Zstd,
}

/// Compresses up to 1 GiB.
pub fn compress(codec: Codec, bytes: &[u8]) -> Result<Vec<u8>> {
    sys::compress(codec, bytes)
}

/// The CRC with Castagnoli's polynomial.
pub fn crc32c(bytes: &[u8]) -> Result<u32> {
    digest(1, &[], bytes).map(u32::from_be_bytes)
}

/// The SHA-256 digest.
pub fn sha256(bytes: &[u8]) -> Result<[u8; 32]> {
    digest(2, &[], bytes)
}

/// The HMAC with SHA-256, of a key of up to 64 KiB.
pub fn hmac_sha256(key: &[u8], bytes: &[u8]) -> Result<[u8; 32]> {
    digest(3, key, bytes)
}

fn digest<const N: usize>(algorithm: u32, key: &[u8], bytes: &[u8]) -> Result<[u8; N]> {
    sys::hash(algorithm, key, bytes).map(|room| std::array::from_fn(|i| room[i]))
}
