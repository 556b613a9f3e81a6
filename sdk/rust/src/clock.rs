//! The time, for which `std` panics on `wasm32-unknown-unknown`.

use std::time::{Duration, SystemTime};

use crate::sys;

/// The time of day. Use `duration_since` on it, since `elapsed` asks `std` for the time.
pub fn now() -> SystemTime {
    sys::now()
}

/// The time since some fixed moment, which never goes back.
pub fn monotonic() -> Duration {
    sys::monotonic()
}

/// Waits for at least this long.
pub fn sleep(duration: Duration) {
    sys::sleep(duration);
}
